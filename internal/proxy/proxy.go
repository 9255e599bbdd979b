// Package proxy passes requests on to one app as they were sent, and tells the
// app who sent them. It limits nothing: a gate stands before it.
package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint/stint/internal/clientip"
	"github.com/stint/stint/internal/gate"
	"github.com/stint/stint/internal/logging"
)

// DefaultTimeout is a Config.Timeout that suits most apps.
const DefaultTimeout = time.Minute

const (
	connectTimeout = 10 * time.Second
	idleTimeout    = 90 * time.Second
	maxIdle        = 1024
	bufferSize     = 32 << 10
)

// Config describes a Proxy. Every field is required.
type Config struct {
	Upstream *url.URL      // from ParseUpstream
	Timeout  time.Duration // how long the app may take to start its answer
	Clients  *clientip.Resolver
	Logger   *slog.Logger
}

// A Proxy is a reverse proxy to one upstream.
type Proxy struct {
	config    Config
	clients   atomic.Pointer[clientip.Resolver]
	transport *http.Transport
	reverse   httputil.ReverseProxy
}

// New returns a Proxy. It connects when the first request comes.
func New(config Config) *Proxy {
	p := &Proxy{config: config, transport: &http.Transport{
		Proxy:                 nil, // whatever HTTP_PROXY says
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: config.Timeout,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   maxIdle,
		DisableCompression:    true, // adds no Accept-Encoding, and unpacks nothing
	}}
	p.reverse = httputil.ReverseProxy{
		Rewrite:      p.rewrite,
		Transport:    p.transport,
		BufferPool:   new(buffers),
		ErrorHandler: p.fail,
		ErrorLog:     logging.ErrorLog(config.Logger, "the app's answer broke off"),
	}
	p.Trust(config.Clients)
	return p
}

// Trust replaces Config.Clients, while requests run.
func (p *Proxy) Trust(clients *clientip.Resolver) { p.clients.Store(clients) }

// Close closes the idle connections to the upstream.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect || r.URL.Opaque != "" {
		// Rules saw no path here, but the app might find one.
		gate.WriteProblem(w, http.StatusBadRequest, "The request's target is not a path.")
		return
	}
	e := &exchange{ResponseWriter: w}
	if upgrade := r.Header.Get("Upgrade"); upgrade != "" && !strings.EqualFold(upgrade, "websocket") {
		// A tunnel such as h2c would carry further requests past every rule.
		r = r.Clone(r.Context())
		r.Header.Del("Upgrade")
	}
	if r.ContentLength != 0 {
		watched := *r
		e.body.ReadCloser, watched.Body = r.Body, &e.body
		r = &watched
	}
	p.reverse.ServeHTTP(e, r)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	aim(r.Out.URL, r.In.URL, p.config.Upstream)
	forward(r.Out.Header, r.In, p.clients.Load())
}

// fail answers a request that got no answer from the app. Only the app's own
// faults are logged, and their details stay out of the response.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	var bodyFault *error
	if e, ok := w.(*exchange); ok {
		bodyFault = e.body.fault.Load()
	}
	switch {
	case bodyFault != nil && errors.Is(*bodyFault, os.ErrDeadlineExceeded):
		gate.WriteProblem(w, http.StatusRequestTimeout, "The body arrived too slowly.")
	case bodyFault != nil:
		gate.WriteProblem(w, http.StatusBadRequest, "The body is cut short or wrongly encoded.")
	case r.Context().Err() != nil:
		// The client hung up, or a drain cut it off. There is no outcome to tell.
		panic(http.ErrAbortHandler)
	case errors.Is(err, context.DeadlineExceeded):
		p.config.Logger.Error("the app did not answer in time", "upstream", p.config.Upstream.String(), "error", err)
		gate.WriteProblem(w, http.StatusGatewayTimeout, "The app did not answer in time.")
	default:
		p.config.Logger.Error("the app did not answer", "upstream", p.config.Upstream.String(), "error", err)
		gate.WriteProblem(w, http.StatusBadGateway, "The app is not answering.")
	}
}

// buffers pools arrays, since putting a slice into a pool would allocate.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
