package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/stint/stint/internal/e2e/harness"
)

const shopSecret = "a secret for tests, of 32 bytes or more"

// A shop is the example policy at work. Each request goes to the next proxy.
type shop struct {
	*testing.T
	fleet  fleet
	client *http.Client
	sent   int
}

// A visit is a request: a method and a path, one header, and a JSON body.
type visit struct{ line, header, body string }

func (s *shop) send(v visit) harness.Response {
	s.Helper()
	s.sent++
	method, path, _ := strings.Cut(v.line, " ")
	req, err := http.NewRequestWithContext(s.Context(), method, s.fleet[s.sent%len(s.fleet)].URL+path, strings.NewReader(v.body))
	if err != nil {
		s.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if name, value, ok := strings.Cut(v.header, ": "); ok {
		req.Header.Set(name, value)
	}
	res, err := s.client.Do(req)
	if err != nil {
		s.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		s.Fatal(err)
	}
	return harness.Response{Status: res.StatusCode, Header: res.Header, Body: string(body)}
}

func (s *shop) gets(times int, v visit, status int, says string) (last harness.Response) {
	s.Helper()
	for i := range times {
		if last = s.send(v); last.Status != status || !strings.Contains(last.Body, says) {
			s.Fatalf("%s, %d of %d: got %+v, want %d and %q", v.line, i+1, times, last, status, says)
		}
	}
	return last
}

func (s *shop) passes(times int, v visit) {
	s.Helper()
	s.gets(times, v, http.StatusOK, "from the app")
}

// refused expects every proxy to name the rule, and a wait within the bounds.
func (s *shop) refused(v visit, rule string, least, most time.Duration) {
	s.Helper()
	got := s.gets(len(s.fleet), v, http.StatusTooManyRequests, `["`+rule+`"]`).Header.Get("Retry-After")
	if wait, _ := strconv.ParseFloat(got, 64); wait < least.Seconds() || wait > most.Seconds() {
		s.Errorf("%s: Retry-After is %q, want from %v to %v", v.line, got, least, most)
	}
}

func (s *shop) as(customer, tier string) string {
	s.Helper()
	claims := jwt.MapClaims{"sub": customer, "tier": tier, "aud": "shop", "exp": time.Now().Add(time.Hour).Unix()}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(shopSecret))
	if err != nil {
		s.Fatal(err)
	}
	return "Authorization: Bearer " + token
}

func testShop(t *testing.T, store string) {
	app := newUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "wrong") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "from the app")
	})
	text, err := os.ReadFile("../../policy/testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	policy := strings.Replace(string(text), "limit: 1000/month", "limit: 30/month", 1) // which takes less time to use up
	f := newFleet(t, store, harness.File(t, "shop.yaml", policy), app, "SHOP_JWT_SECRET="+shopSecret)
	client := &http.Client{Transport: new(http.Transport), Timeout: 30 * time.Second}
	defer client.CloseIdleConnections()
	for rule, test := range map[string]func(*shop){
		"pages": (*shop).pages, "codes": (*shop).codes, "codes-spread": (*shop).codesSpread, "double-click": (*shop).doubleClick,
		"raffle": (*shop).raffle, "sign-in": (*shop).signIn, "quota": (*shop).quota, "invoices": (*shop).invoices,
	} {
		t.Run(rule, func(t *testing.T) { test(&shop{T: t, fleet: f, client: client}) })
	}
}

func (s *shop) pages() {
	s.passes(100, visit{line: "GET /shoes"})
	s.refused(visit{line: "GET //Shoes/?page=2"}, "pages", time.Second, time.Minute)
	s.passes(1, visit{line: "GET /hats"})
	s.passes(101, visit{line: "GET /healthz"})
}

func code(mobile string) visit {
	return visit{line: "POST /codes/send", body: fmt.Sprintf(`{"mobile": %q}`, mobile)}
}

func (s *shop) codes() {
	s.passes(3, code("(202) 555-0142"))
	s.passes(2, code("+1 202 555 0142"))
	s.gets(3, code("2025550142"), http.StatusOK, "No more codes today")
	s.gets(1, code("no number"), http.StatusBadRequest, "mobile")
	s.passes(1, code("202-555-0143"))
}

func (s *shop) codesSpread() {
	for i := range 6 {
		s.passes(1, code(fmt.Sprint("202-555-017", i)))
	}
}

func (s *shop) doubleClick() {
	// Two clicks count as double only if this machine gets them through in a second.
	var pay visit
	var second harness.Response
	eventually(s.T, "two clicks in a second", func() bool {
		pay = visit{line: "POST /cart/pay", header: s.as(fmt.Sprint("customer-", s.sent), "")}
		start := time.Now()
		s.passes(1, pay)
		second = s.send(pay)
		return time.Since(start) < time.Second
	})
	if second.Status != http.StatusTooManyRequests || !strings.Contains(second.Body, "double-click") {
		s.Errorf("the second click got %+v", second)
	}
	s.passes(1, visit{line: "POST /cart/add", header: pay.header})
	s.passes(1, visit{line: pay.line, header: s.as("bob", "")})
}

func (s *shop) raffle() {
	draw := visit{line: "GET /raffle.draw", header: "Cookie: visit=1"}
	s.passes(30, draw)
	s.refused(draw, "raffle", 11*time.Second, 20*time.Second)
	s.passes(1, visit{line: draw.line, header: "Cookie: visit=2"})
}

func (s *shop) signIn() {
	right := visit{line: "POST /sign-in", body: `{"email": "ann@example.com", "password": "right"}`}
	wrong := visit{line: "POST /sign-in", body: `{"email": "Ann@Example.com", "password": "wrong"}`}
	s.passes(10, right)
	s.gets(5, wrong, http.StatusUnauthorized, "from the app")
	s.refused(right, "sign-in", 14*time.Minute, 15*time.Minute)
	s.passes(1, visit{line: right.line, body: `{"email": "bob@example.com", "password": "right"}`})
}

func (s *shop) quota() {
	ann := s.as("ann", "free")
	s.passes(30, visit{line: "GET /api/items", header: ann})
	s.refused(visit{line: "GET /api", header: ann}, "quota", time.Second, 31*24*time.Hour)
	s.passes(3, visit{line: "GET /api", header: s.as("ann", "gold")})
	if got := s.gets(1, visit{line: "GET /api/stock", header: s.as("warehouse", "gold")}, http.StatusOK, "from the app"); got.Header.Get("X-RateLimit-Limit") != "100" {
		s.Errorf("the warehouse got %+v, want only the limit on pages", got)
	}
}

func (s *shop) invoices() {
	s.passes(11, visit{line: "GET /invoices", header: s.as("ann", "")})
}
