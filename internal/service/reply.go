package service

import (
	"net/http"
	"sync"
)

// A reply is a ResponseWriter that keeps what the proxy would have told the
// client, for the caller to pass on.
type reply struct {
	status int
	header http.Header
	body   []byte
}

var replies = sync.Pool{New: func() any { return &reply{header: http.Header{}} }}

func newReply() *reply { return replies.Get().(*reply) }

func (r *reply) free() {
	clear(r.header)
	r.body = r.body[:0]
	replies.Put(r)
}

func (r *reply) Header() http.Header { return r.header }

func (r *reply) WriteHeader(status int) { r.status = status }

func (r *reply) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}
