package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"time"

	"github.com/go-chi/httprate"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululestore "github.com/ulule/limiter/v3/drivers/store/memory"

	"github.com/stint/stint"
	"github.com/stint/stint/httplimit"
	"github.com/stint/stint/memstore"
)

const (
	visitors        = 10_000
	visitsPerClient = 50
	visitLimit      = 1000 // an hour
)

var errNoHeaders = errors.New("a response lacks a limit header, so the jobs would not be the same")

func middlewareGroup() group {
	return group{
		name:    "middleware",
		title:   "Middleware by address",
		modules: []string{"github.com/go-chi/httprate", "github.com/ulule/limiter/v3"},
		comparisons: []comparison{
			{"time", "10,000 clients, one core", nanoseconds, onSite(middlewares(), visitors, "/", timePerRequest)},
			{"allocs", "Allocations per request", allocations, once(onSite(middlewares(), visitors, "/", allocsPerRequest))},
		},
	}
}

// A middleware is a library set up to limit next by the peer's address, in
// memory, and to send the three X-RateLimit headers.
type middleware struct {
	name string
	ours bool
	open func(next http.Handler) (h http.Handler, stop func() error, err error)
}

func middlewares() []middleware {
	nothing := func() error { return nil }
	return []middleware{
		stintMiddleware("Stint fixed", stint.Fixed(visitLimit, time.Hour)),
		stintMiddleware("Stint sliding", stint.Sliding(visitLimit, time.Hour)),
		{name: "go-chi/httprate", open: func(next http.Handler) (http.Handler, func() error, error) {
			return httprate.LimitByIP(visitLimit, time.Hour)(next), nothing, nil //nolint:staticcheck // what replaces it needs chi, and does more work
		}},
		{name: "ulule/limiter", open: func(next http.Handler) (http.Handler, func() error, error) {
			store := ululestore.NewStoreWithOptions(ulule.StoreOptions{})
			l := ulule.New(store, ulule.Rate{Period: time.Hour, Limit: visitLimit})
			return stdlib.NewMiddleware(l).Handler(next), nothing, nil
		}},
	}
}

func stintMiddleware(name string, limit stint.Limit) middleware {
	return middleware{name, true, func(next http.Handler) (http.Handler, func() error, error) {
		store := memstore.New()
		l, err := stint.New(store, "bench", limit)
		if err != nil {
			return nil, nil, errors.Join(err, store.Close())
		}
		return httplimit.Limit(l, httplimit.ByIP)(next), store.Close, nil
	}}
}

func onSite(middlewares []middleware, clients int, path string, figureOf func(*site) float64) []contender {
	var list []contender
	for _, m := range middlewares {
		list = append(list, contender{m.name, m.ours, func(s scale) (float64, error) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			site := newSite(s.of(clients), path)
			h, stop, err := m.open(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { site.served++ }))
			if err != nil {
				return 0, err
			}
			site.handler = h
			site.visit(1)
			runtime.GC()
			figure := figureOf(site)
			return figure, errors.Join(site.verify(), stop())
		}})
	}
	return list
}

func timePerRequest(s *site) float64 {
	start := time.Now()
	requests := s.visit(visitsPerClient)
	return float64(time.Since(start)) / float64(requests)
}

func allocsPerRequest(s *site) float64 {
	before := settledMemory().Mallocs
	requests := s.visit(visitsPerClient)
	// Whole hundredths, to drop the runtime's own few allocations.
	return float64(int(settledMemory().Mallocs-before)*100/requests) / 100
}

// A site sends one reused request through a handler, from each peer in turn.
type site struct {
	handler      http.Handler
	peers        []string
	request      *http.Request
	response     headerOnly
	sent, served int
}

func newSite(clients int, path string) *site {
	s := &site{request: httptest.NewRequest(http.MethodGet, path, nil), response: headerOnly{}}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(clients) {
		s.peers = append(s.peers, fmt.Sprintf("198.18.%d.%d:%d", i/256, i%256, 40_000+i))
	}
	return s
}

func (s *site) visit(passes int) (requests int) {
	for range passes {
		for _, peer := range s.peers {
			clear(s.response)
			s.request.RemoteAddr = peer
			s.handler.ServeHTTP(s.response, s.request)
		}
	}
	requests = passes * len(s.peers)
	s.sent += requests
	return requests
}

func (s *site) verify() error {
	if s.served != s.sent {
		return errRefused
	}
	for _, name := range []string{"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset"} {
		if s.response.Header().Get(name) == "" {
			return errNoHeaders
		}
	}
	return nil
}

// headerOnly is a ResponseWriter that keeps its header and drops the rest.
type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) Write(p []byte) (int, error) { return len(p), nil }
func (headerOnly) WriteHeader(int)             {}
