package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/stint/stint/internal/server"
	"github.com/stint/stint/internal/testserver"
)

var requestRate = unit{format: "%.0f/s", moreIsBetter: true}

// A load is what wrk sends, over 64 connections from one thread.
type load struct {
	script  string // Lua for wrk; "" sends plain GETs
	refused bool   // whether the answers should be errors, such as 429
}

// Short rounds suffer less from a machine whose speed drifts.
const loadTime = 2 * time.Second

var (
	wrkRate     = regexp.MustCompile(`Requests/sec:\s*([\d.]+)`)
	wrkAnswers  = regexp.MustCompile(`(\d+) requests in`)
	wrkRefusals = regexp.MustCompile(`Non-2xx or 3xx responses: (\d+)`)
	wrkFailures = regexp.MustCompile(`Socket errors: .*`)
)

// rate returns the requests a second that url answers. Answers of the wrong kind
// are an error, since they may be fast for the wrong reason.
func (l load) rate(t testserver.T, url string, s scale) (float64, error) {
	seconds := s.of(int(loadTime.Seconds()))
	path := filepath.Join(t.TempDir(), "load.lua")
	if err := os.WriteFile(path, []byte(l.script), 0o600); err != nil {
		return 0, err
	}
	out, err := exec.Command("wrk", "-t1", "-c64", fmt.Sprintf("-d%ds", seconds), "--timeout=30s", "-s", path, url).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("wrk: %w\n%s", err, out)
	}
	answers, refusals := figure(wrkAnswers, out), figure(wrkRefusals, out)
	if answers == 0 || wrkFailures.Match(out) || (refusals > 0) != l.refused {
		return 0, fmt.Errorf("wrk did not get the answers that it should:\n%s", out)
	}
	return figure(wrkRate, out), nil
}

// figure returns the number that pattern captures, or zero.
func figure(pattern *regexp.Regexp, report []byte) (n float64) {
	if match := pattern.FindSubmatch(report); match != nil {
		n, _ = strconv.ParseFloat(string(match[1]), 64) // the pattern admits only numbers
	}
	return n
}

// serveBare serves h with net/http's defaults until t ends, and returns its URL.
func serveBare(t testserver.T, h http.Handler) string {
	return serve(t, func(ctx context.Context, listener net.Listener) {
		srv := &http.Server{Handler: h}
		context.AfterFunc(ctx, func() { _ = srv.Close() })
		_ = srv.Serve(listener) // wrk reports a server that has gone
	})
}

// serveAsStint is serveBare with the server of stint serve, timeouts and all.
func serveAsStint(t testserver.T, h http.Handler) string {
	return serve(t, func(ctx context.Context, listener net.Listener) {
		srv := server.Server{Handler: h, Logger: slog.New(slog.DiscardHandler)}
		_ = srv.Serve(ctx, listener) // wrk reports a server that has gone
	})
}

func serve(t testserver.T, run func(context.Context, net.Listener)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx, listener)
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
	return "http://" + listener.Addr().String()
}
