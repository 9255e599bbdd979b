package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stint/stint/examples/internal/apptest"
	"github.com/stint/stint/internal/e2e/harness"
	"github.com/stint/stint/internal/testserver"
)

func TestMain(m *testing.M) { os.Exit(harness.Self(m, main)) }

var search = apptest.Request{Method: "GET", Path: "/search"}

func TestEachHandlerHasItsOwnLimit(t *testing.T) {
	for name, flags := range map[string][]string{
		"no flags":  nil,
		"redis":     {"--store", testserver.Redis(t).URL()},
		"memcached": {"--store", testserver.Memcached(t).URL()},
	} {
		t.Run(name, func(t *testing.T) {
			url := apptest.Start(t, flags...).URL
			search.Expect(t, url, 3, 200)
			search.Expect(t, url, 1, 429)

			apptest.Request{Method: "GET", Path: "/items/1"}.Expect(t, url, 10, 200)
			apptest.Request{Method: "GET", Path: "/items/2"}.Expect(t, url, 1, 429)

			comment := apptest.Request{Method: "POST", Path: "/comments"}
			comment.Expect(t, url, 2, 200)
			comment.Expect(t, url, 1, 429)

			apptest.Request{Method: "GET", Path: "/"}.Expect(t, url, 11, 200)
		})
	}
}

func TestItCountsLocallyWhileTheStoreIsDown(t *testing.T) {
	redis := testserver.Redis(t)
	url := apptest.Start(t, "--store", redis.URL()).URL
	redis.Kill()
	search.Expect(t, url, 3, 200)
	search.Expect(t, url, 1, 429)
}

func TestExitStatuses(t *testing.T) {
	p := apptest.Start(t)
	if res := harness.Run(t, "--listen", strings.TrimPrefix(p.URL, "http://")); res.Status != 1 || !strings.Contains(res.Stderr, "in use") {
		t.Errorf("a port in use: %+v", res)
	}
	if res := harness.Run(t, "--store", "mysql://ann:hunter2@127.0.0.1"); res.Status != 1 || res.Stderr != "--store takes memory, redis://HOST or memcached://HOST\n" {
		t.Errorf("an unknown store: %+v", res)
	}
	if res := harness.Run(t, "memory"); res.Status != 2 {
		t.Errorf("a stray argument: %+v", res)
	}
	p.Signal(syscall.SIGTERM)
	if status := p.Wait(); status != 0 {
		t.Errorf("SIGTERM: status %d", status)
	}
}
