// Package frameworks_test holds the three recipes to the same behaviour.
package frameworks_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/examples/internal/apptest"
	"github.com/stint/stint/httplimit"
	"github.com/stint/stint/memstore"
	"github.com/stint/stint/policy"
)

type middlewareFunc = func(http.Handler) http.Handler

// limits are what each framework's app is given.
type limits struct {
	store    stint.Store
	rules    *policy.Policy // for the whole app: 20 for each route
	failures middlewareFunc // for /login/{style}: 2 wrong passwords for each user
	perOrder middlewareFunc // for /orders/{id}: 1 for each id
}

func newLimits(t *testing.T) limits {
	store := memstore.New()
	t.Cleanup(func() { store.Close() })
	rules, err := policy.Parse("stint.yaml", []byte("rules: [{name: routes, key: [ip, route], limit: 20/hour}]"))
	check(t, err)
	logins, err := stint.New(store, "login", stint.Sliding(2, time.Hour), stint.Lockout(24*time.Hour))
	check(t, err)
	orders, err := stint.New(store, "order", stint.Sliding(1, time.Hour))
	check(t, err)
	return limits{
		store: store,
		rules: rules,
		failures: httplimit.Limit(logins, httplimit.ByBody("user"),
			httplimit.Count(httplimit.Status(401)), httplimit.ResetOn(httplimit.StatusRange(200, 299))),
		perOrder: httplimit.Limit(orders, httplimit.By(httplimit.ByRoute, httplimit.ByParam("id"))),
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, app http.Handler) string {
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)
	return server.URL
}

// knowsPassword reads the body, which the limit has read before it.
func knowsPassword(r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	return err == nil && strings.Contains(string(body), "sesame")
}

func login(style, password string) apptest.Request {
	return apptest.Request{Method: "POST", Path: "/login/" + style, Body: `{"user": "ann", "password": "` + password + `"}`}
}

func get(path string) apptest.Request { return apptest.Request{Method: "GET", Path: path} }

// testRecipe tests an app, in which each style is a way to answer 401.
func testRecipe(t *testing.T, app func(*testing.T, limits) http.Handler, styles ...string) {
	t.Run("route keys", func(t *testing.T) {
		url := serve(t, app(t, newLimits(t)))
		get("/shop/items/1").Expect(t, url, 19, 200)
		get("/shop/items/2").Expect(t, url, 1, 200)
		res := get("/shop/items/3").Expect(t, url, 1, 429)
		if res.Header.Get("Retry-After") == "" || res.Header.Get("Content-Type") != "application/problem+json" || strings.Contains(res.Body, "reached") {
			t.Errorf("the refusal: %+v", res)
		}
		get("/shop/carts/1").Expect(t, url, 1, 200)
		get("/nowhere").Expect(t, url, 1, 404)
	})
	t.Run("param keys", func(t *testing.T) {
		url := serve(t, app(t, newLimits(t)))
		get("/orders/1").Expect(t, url, 1, 200)
		get("/orders/1").Expect(t, url, 1, 429)
		get("/orders/2").Expect(t, url, 1, 200)
	})
	for _, style := range styles {
		t.Run("failures by "+style, func(t *testing.T) {
			url := serve(t, app(t, newLimits(t)))
			right, wrong := login(style, "sesame"), login(style, "guess")
			right.Expect(t, url, 3, 200)
			wrong.Expect(t, url, 1, 401)
			right.Expect(t, url, 1, 200)
			if res := wrong.Expect(t, url, 2, 401); strings.Count(res.Body, "wrong") > 1 {
				t.Errorf("the answer was written twice: %s", res.Body)
			}
			// Only a failure that the limit saw starts the lock-out, which outlasts the window.
			if wait := right.Expect(t, url, 1, 429).Header.Get("Retry-After"); len(wait) != len("86400") {
				t.Errorf("Retry-After is %s, want about a day", wait)
			}
		})
	}
}
