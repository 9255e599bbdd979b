package server

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stint/stint/internal/budget"
)

const (
	writeTimeout = time.Minute

	// lineCost is about what net/http keeps for a header line, beside its text.
	lineCost = 128
)

// A guardedListener's connections share one budget.
type guardedListener struct {
	net.Listener
	budget *budget.Budget
}

func (l guardedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	limitUnsent(conn)
	return &guardedConn{Conn: conn, account: l.budget.Open()}, nil
}

// A guardedConn gives up on a client that stops reading, and charges for headers,
// which net/http holds before any handler can.
type guardedConn struct {
	net.Conn
	account    *budget.Account
	pastHeader atomic.Bool
}

// withAccount lets whoever holds a body in memory charge for that too.
func withAccount(ctx context.Context, conn net.Conn) context.Context {
	return budget.With(ctx, conn.(*guardedConn).account)
}

// follow settles a request once its answer has left, not when its handler returns:
// a client can put off the one long after the other.
func follow(conn net.Conn, state http.ConnState) {
	c := conn.(*guardedConn)
	c.pastHeader.Store(state == http.StateActive || state == http.StateHijacked)
	if state == http.StateIdle || state == http.StateClosed {
		c.account.Settle()
	}
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.pastHeader.Load() {
		return n, err
	}
	if spent := c.account.Charge(n + lineCost*bytes.Count(p[:n], []byte{'\n'})); spent != nil {
		_ = c.Close() // net/http may read on after an error, and must not find a header with a gap
		return 0, spent
	}
	return n, err
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close settles a hijacked connection, of which follow hears no more.
func (c *guardedConn) Close() error {
	c.account.Settle()
	return c.Conn.Close()
}

// CloseWrite is how net/http gets an answer to a client that is still sending.
func (c *guardedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}
