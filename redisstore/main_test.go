package redisstore_test

import (
	"flag"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/stint/stint/internal/testserver"
)

// process stands in for a test, for the server that the examples use.
type process struct{ cleanups []func() }

func (p *process) Helper()                           {}
func (p *process) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (p *process) Cleanup(f func())                  { p.cleanups = append(p.cleanups, f) }

func (p *process) TempDir() string {
	dir, err := os.MkdirTemp("", "stint")
	if err != nil {
		p.Fatalf("%v", err)
	}
	p.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestMain(m *testing.M) {
	var p process
	defer func() {
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
	}()
	os.Setenv("REDIS_URL", testserver.Redis(&p).URL())
	os.Setenv("STINT_SECRET", "a secret for tests")
	// Most of these tests wait for servers, not for a core.
	if err := flag.Set("test.parallel", "8"); err != nil {
		p.Fatalf("%v", err)
	}
	m.Run()
}
