package service

import (
	"io"
	"net/http"
	"strings"

	"github.com/stint/stint/internal/gate"
)

type route struct {
	method, path string
	audience     audience
	serve        http.HandlerFunc
}

const anyMethod = ""

// routes is all that the service answers. A test holds api/openapi.yaml to it.
func (s *Service) routes() []route {
	return []route{
		{http.MethodPost, "/v1/decide", programs, s.decide},
		{http.MethodPost, "/v1/outcome", programs, s.redeeming(outcomeFields, report)},
		{http.MethodPost, "/v1/refund", programs, s.redeeming(receiptFields, refund)},
		{http.MethodPost, "/v1/release", programs, s.redeeming(receiptFields, release)},
		{http.MethodPost, "/v1/renew", programs, s.redeeming(receiptFields, renew)},
		{anyMethod, "/v1/auth/nginx", gateways, s.gateways.Nginx},
		{anyMethod, "/v1/auth/forward", gateways, s.gateways.Forward},
		{http.MethodGet, "/healthz", anyone, health},
	}
}

// ServeHTTP routes by the exact path. A ServeMux would redirect odd spellings,
// and answer mistakes in plain text.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, found := s.byPath[strings.TrimSuffix(r.URL.Path, "/")]
	switch {
	case !found:
		gate.WriteProblem(w, http.StatusNotFound,
			"This is Stint's decision service, which answers POST /v1/decide. To guard an app as a proxy, start it with --upstream.")
	case !route.takes(r.Method):
		w.Header().Set("Allow", route.method)
		gate.WriteProblem(w, http.StatusMethodNotAllowed, "Use "+route.method+".")
	case s.door.admits(w, r, route.audience):
		route.serve(w, r)
	}
}

func (r route) takes(method string) bool {
	return r.method == anyMethod || r.method == method || r.method == http.MethodGet && method == http.MethodHead
}

// health ignores the store: an instance without one still answers, as its rules say.
func health(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok\n") // the caller has gone
}
