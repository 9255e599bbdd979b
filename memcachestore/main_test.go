package memcachestore

import (
	"flag"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/stint/stint/internal/testserver"
)

// examples owns the server of the examples, which have no test to own it.
type examples struct{ cleanups []func() }

func (e *examples) Helper()                           {}
func (e *examples) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (e *examples) Cleanup(f func())                  { e.cleanups = append(e.cleanups, f) }

func (e *examples) TempDir() string {
	dir, err := os.MkdirTemp("", "stint")
	if err != nil {
		log.Panic(err)
	}
	e.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestMain(m *testing.M) {
	var e examples
	defer func() {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
	}()
	os.Setenv("MEMCACHED_URL", testserver.Memcached(&e).URL())
	os.Setenv("STINT_SECRET", "example")
	if err := flag.Set("test.parallel", "8"); err != nil { // the parallel tests mostly wait
		log.Panic(err)
	}
	m.Run()
}
