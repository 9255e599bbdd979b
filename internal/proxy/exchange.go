package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// An exchange is the client's side of one proxied request.
type exchange struct {
	http.ResponseWriter
	body watchedBody
}

func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func (e *exchange) WriteHeader(status int) {
	if header := e.Header(); header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one that the app never sent
	}
	e.ResponseWriter.WriteHeader(status)
}

// A watchedBody remembers why it could not be read, so that the client's fault
// is not taken for the app's.
type watchedBody struct {
	io.ReadCloser
	fault atomic.Pointer[error] // the transport reads from a goroutine of its own
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		fault := err
		b.fault.CompareAndSwap(nil, &fault)
	}
	return n, err
}
