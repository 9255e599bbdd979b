package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/stint/stint/internal/testserver"
)

// withServers lets measure start servers as a test would, and stops them after it.
func withServers(measure func(testserver.T) (float64, error)) (figure float64, err error) {
	var h host
	done := make(chan struct{})
	go func() { // of its own, for Fatalf to end
		defer close(done)
		defer h.cleanUp()
		figure, err = measure(&h)
	}()
	<-done
	return figure, errors.Join(err, h.failure)
}

// A host is a testserver.T outside a test.
type host struct {
	cleanups []func()
	failure  error
}

func (h *host) Helper()          {}
func (h *host) Cleanup(f func()) { h.cleanups = append(h.cleanups, f) }

func (h *host) Fatalf(format string, args ...any) {
	h.failure = fmt.Errorf(format, args...)
	runtime.Goexit()
}

func (h *host) TempDir() string {
	dir, err := os.MkdirTemp("", "stint-bench")
	if err != nil {
		h.Fatalf("%v", err)
	}
	h.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (h *host) cleanUp() {
	for _, f := range slices.Backward(h.cleanups) {
		f()
	}
}
