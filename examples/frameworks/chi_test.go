package frameworks_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/stint/stint"
	"github.com/stint/stint/examples/frameworks/chilimit"
	"github.com/stint/stint/httplimit"
)

func reached(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }

func chiApp(t *testing.T, l limits) http.Handler {
	store, rules, failures := l.store, l.rules, l.failures
	login := func(w http.ResponseWriter, r *http.Request) {
		if !knowsPassword(r) {
			http.Error(w, "wrong", http.StatusUnauthorized)
		}
	}

	router := chi.NewRouter()
	guard, err := httplimit.Policy(store, rules, chilimit.Route(router))
	check(t, err)
	router.Use(middleware.StripSlashes, middleware.GetHead)

	router.Use(guard)
	router.With(failures).Post("/login/{style}", login)

	router.With(l.perOrder).Get("/orders/{id}", reached)
	router.Route("/shop", func(shop chi.Router) {
		shop.Get("/items/{id}", reached)
		shop.Get("/carts/{id}", reached)
	})
	return router
}

func TestChi(t *testing.T) { testRecipe(t, chiApp, "status") }

func TestChiCountsOtherSpellingsOfARoute(t *testing.T) {
	url := serve(t, chiApp(t, newLimits(t)))
	get("/shop/items/1").Expect(t, url, 20, 200)
	get("/shop/items/2/").Expect(t, url, 1, 429)
	get("/shop/items/a%2Fb").Expect(t, url, 1, 429)
	head := get("/shop/items/3")
	head.Method = "HEAD"
	head.Expect(t, url, 1, 429)
}

func TestChiKeepsSubroutersApart(t *testing.T) {
	limiter, err := stint.New(newLimits(t).store, "sub", stint.Sliding(1, time.Hour))
	check(t, err)
	router := chi.NewRouter()
	for _, prefix := range []string{"/items", "/carts"} {
		router.Route(prefix, func(sub chi.Router) {
			sub.Use(httplimit.Limit(limiter, httplimit.ByRoute, chilimit.Route(sub)))
			sub.Get("/{id}", reached)
		})
	}
	url := serve(t, router)
	get("/items/1").Expect(t, url, 1, 200)
	get("/items/2").Expect(t, url, 1, 429)
	get("/carts/1").Expect(t, url, 1, 200)
}

func TestChiWrappedFromOutside(t *testing.T) {
	l := newLimits(t)
	router := chi.NewRouter()
	router.Get("/items/{id}", reached)
	guard, err := httplimit.Policy(l.store, l.rules, chilimit.Route(router))
	check(t, err)
	url := serve(t, guard(router))
	get("/items/1").Expect(t, url, 20, 200)
	get("/items/2").Expect(t, url, 1, 429)
}
