package redisconn

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// sockets dials for rueidis and keeps what it dialled, because rueidis has no
// way to drop a connection that it thinks is sound. It dials again by itself.
type sockets struct {
	closing context.Context //nolint:containedctx // ends the dials that rueidis starts on its own
	began   time.Time

	mu   sync.Mutex
	open map[*socket]struct{}
	left sync.WaitGroup
}

func newSockets(closing context.Context) *sockets {
	return &sockets{closing: closing, began: time.Now(), open: map[*socket]struct{}{}}
}

func (s *sockets) now() int64 { return int64(time.Since(s.began)) }

func (s *sockets) dial(ctx context.Context, addr string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	if s.closing.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, dialer.Timeout)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()

	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn, err = s.keep(conn)
	if err != nil || config == nil {
		return conn, err
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

func (s *sockets) keep(conn net.Conn) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		conn.Close()
		return nil, net.ErrClosed
	}
	k := &socket{Conn: conn, owner: s}
	s.open[k] = struct{}{}
	s.left.Add(1)
	return k, nil
}

// cutSilent closes the sockets that have owed a reply for longer than d.
func (s *sockets) cutSilent(d time.Duration) {
	s.cut(func(k *socket) bool {
		asked := k.asked.Load()
		return asked != 0 && s.now()-asked > int64(d)
	})
}

func (s *sockets) cutAll() { s.cut(func(*socket) bool { return true }) }

func (s *sockets) cut(chosen func(*socket) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for k := range s.open {
		if chosen(k) {
			s.forget(k)
			k.Conn.Close()
		}
	}
}

// forget needs s.mu.
func (s *sockets) forget(k *socket) {
	if _, ok := s.open[k]; ok {
		delete(s.open, k)
		s.left.Done()
	}
}

// wait returns when every socket is closed. s.closing must have ended.
func (s *sockets) wait() {
	s.cut(func(*socket) bool { return false }) // waits for a keep that began before the end
	s.left.Wait()
}

type socket struct {
	net.Conn
	owner *sockets
	asked atomic.Int64 // when it first wrote after its last read, or 0
}

func (k *socket) Write(p []byte) (int, error) {
	if k.asked.Load() == 0 {
		k.asked.Store(k.owner.now())
	}
	return k.Conn.Write(p)
}

func (k *socket) Read(p []byte) (int, error) {
	n, err := k.Conn.Read(p)
	k.asked.Store(0)
	return n, err
}

func (k *socket) Close() error {
	k.owner.mu.Lock()
	defer k.owner.mu.Unlock()
	k.owner.forget(k)
	return k.Conn.Close()
}
