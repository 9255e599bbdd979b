package httplimit_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/httplimit"
	"github.com/stint/stint/memstore"
	"github.com/stint/stint/policy"
)

// A world is a memory store on a clock that moves only when told.
type world struct {
	*testing.T
	store   stint.Store
	elapsed atomic.Int64
}

func newWorld(t *testing.T) *world {
	w := &world{T: t}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	store := memstore.New(memstore.Clock(func() time.Time { return start.Add(time.Duration(w.elapsed.Load())) }))
	t.Cleanup(func() { store.Close() })
	w.store = store
	return w
}

func (w *world) wait(d time.Duration) { w.elapsed.Add(int64(d)) }

func (w *world) limiter(name string, limit stint.Limit, opts ...stint.Option) *stint.Limiter {
	w.Helper()
	l, err := stint.New(w.store, name, limit, opts...)
	if err != nil {
		w.Fatal(err)
	}
	return l
}

func (w *world) perMinute(name string, n int64) *stint.Limiter {
	return w.limiter(name, stint.Sliding(n, time.Minute))
}

func (w *world) policy(text string, opts ...httplimit.PolicyOption) func(http.Handler) http.Handler {
	w.Helper()
	p, err := policy.Parse("policy.yaml", []byte(text))
	if err != nil {
		w.Fatal(err)
	}
	guard, err := httplimit.Policy(w.store, p, opts...)
	if err != nil {
		w.Fatal(err)
	}
	return guard
}

// expect sends r and checks the status and the headers, given as "Name: value".
// An empty value wants the header absent.
func (w *world) expect(h http.Handler, r *http.Request, status int, headers ...string) *httptest.ResponseRecorder {
	w.Helper()
	got := httptest.NewRecorder()
	h.ServeHTTP(got, r)
	if got.Code != status {
		w.Errorf("%s %s from %s: status %d, want %d; body %q", r.Method, r.URL, r.RemoteAddr, got.Code, status, got.Body)
	}
	for _, line := range headers {
		name, want, _ := strings.Cut(line, ":")
		if value := strings.Join(got.Result().Header.Values(name), ", "); value != strings.TrimSpace(want) {
			w.Errorf("%s %s: %s is %q, want %q", r.Method, r.URL, name, value, strings.TrimSpace(want))
		}
	}
	return got
}

type problem struct {
	Type, Title, Detail string
	Status              int
	Violated            []string `json:"violated-policies"`
}

func (w *world) problem(got *httptest.ResponseRecorder) (p problem) {
	w.Helper()
	err := json.Unmarshal(got.Body.Bytes(), &p)
	if kind := got.Header().Get("Content-Type"); err != nil || kind != "application/problem+json" || p.Status != got.Code || p.Title == "" {
		w.Errorf("not a problem document for %d: %s %q (%v)", got.Code, kind, got.Body, err)
	}
	return p
}

func get(target string, headers ...string) *http.Request {
	return send(http.MethodGet, target, "", headers...)
}

func post(target, body string, headers ...string) *http.Request {
	return send(http.MethodPost, target, body, headers...)
}

// send builds a request from 192.0.2.1, or from the made-up header Peer.
func send(method, target, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if name == "Peer" {
			r.RemoteAddr = value
		} else {
			r.Header.Add(name, value)
		}
	}
	return r
}

// app echoes the body, with the status that the query asks for.
var app = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	_, _ = io.Copy(w, r.Body)
})
