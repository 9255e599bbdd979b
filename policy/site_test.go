package policy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/httplimit"
	"github.com/stint/stint/memstore"
	"github.com/stint/stint/policy"
)

// A site is an app behind a policy, on a clock that moves only when told.
type site struct {
	*testing.T
	store   stint.Store
	policy  *policy.Policy
	handler http.Handler
	elapsed atomic.Int64
}

// noon is 07:00 in New York.
var noon = time.Date(2030, time.January, 15, 12, 0, 0, 0, time.UTC)

func newSite(t *testing.T, p *policy.Policy) *site {
	t.Helper()
	s := &site{T: t, policy: p}
	store := memstore.New(memstore.Clock(func() time.Time { return noon.Add(time.Duration(s.elapsed.Load())) }))
	t.Cleanup(func() { store.Close() })
	guard, err := httplimit.Policy(store, p)
	if err != nil {
		t.Fatal(err)
	}
	s.store, s.handler = store, guard(http.HandlerFunc(app))
	return s
}

// app echoes the body, and turns away the password "wrong".
func app(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if strings.Contains(string(body), `"wrong"`) {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(body)
}

func (s *site) wait(d time.Duration) { s.elapsed.Add(int64(d)) }

// A call is a request; a blank peer is 203.0.113.7.
type call struct {
	line   string // as in "GET /"
	peer   string
	header string // as in "Cookie: a=b"
	body   string
}

func (s *site) send(c call) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(c.line, " ")
	r := httptest.NewRequestWithContext(s.Context(), method, target, strings.NewReader(c.body))
	r.RemoteAddr = "203.0.113.7:4000"
	if c.peer != "" {
		r.RemoteAddr = c.peer + ":4000"
	}
	if name, value, ok := strings.Cut(c.header, ": "); ok {
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

// gets sends c n times, and wants the app's own answer each time.
func (s *site) gets(n int, c call, status int) {
	s.Helper()
	for i := range n {
		if w := s.send(c); w.Code != status || w.Body.String() != c.body {
			s.Fatalf("%+v, time %d: got %d %s, want the app's %d", c, i+1, w.Code, w.Body, status)
		}
	}
}

func (s *site) passes(n int, c call) {
	s.Helper()
	s.gets(n, c, http.StatusOK)
}

// stopped wants Stint's answer, with this status, Retry-After and words.
func (s *site) stopped(c call, status int, retryAfter, words string) {
	s.Helper()
	w := s.send(c)
	if got := w.Header().Get("Retry-After"); w.Code != status || got != retryAfter || !strings.Contains(w.Body.String(), words) {
		s.Fatalf("%+v: got %d after %q, %s; want %d after %q, %s", c, w.Code, got, w.Body, status, retryAfter, words)
	}
}

func (s *site) refused(c call, rule, retryAfter string) {
	s.Helper()
	s.stopped(c, http.StatusTooManyRequests, retryAfter, `"`+rule+`"`)
}
