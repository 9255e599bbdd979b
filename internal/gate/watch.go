package gate

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// A watcher is a ResponseWriter that tells of the final status just before the
// client can see it, so that an outcome counts in time for the next request.
// It buffers nothing.
type watcher struct {
	http.ResponseWriter
	tell func(status int) // nil once told
}

func (w *watcher) settle(status int) {
	if tell := w.tell; tell != nil {
		w.tell = nil
		tell(status)
	}
}

func (w *watcher) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.settle(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(p []byte) (int, error) {
	w.settle(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working.
func (w *watcher) ReadFrom(r io.Reader) (int64, error) {
	if w.tell == nil {
		return io.Copy(w.ResponseWriter, r)
	}
	// An empty copy must leave the status open, so it goes through Write.
	return io.Copy(struct{ io.Writer }{w}, r)
}

func (w *watcher) Flush() { _ = w.FlushError() }

func (w *watcher) FlushError() error {
	w.settle(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack counts as 101 Switching Protocols, unless a status came before it.
func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.settle(http.StatusSwitchingProtocols)
	}
	return conn, rw, err
}

// Unwrap serves http.ResponseController.
func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watcher) forget() { w.tell = nil }
