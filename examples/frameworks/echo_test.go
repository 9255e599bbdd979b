package frameworks_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/stint/stint/examples/frameworks/echolimit"
	"github.com/stint/stint/httplimit"
)

var errWrongPassword = errors.New("wrong")

func echoLogin(c echo.Context) error {
	if knowsPassword(c.Request()) {
		return nil
	}
	switch c.Param("style") {
	case "HTTPError":
		return echo.NewHTTPError(http.StatusUnauthorized, "wrong")
	case "own-error":
		return errWrongPassword
	}
	return c.String(http.StatusUnauthorized, "wrong")
}

func echoApp(t *testing.T, l limits) http.Handler {
	guard, err := httplimit.Policy(l.store, l.rules)
	check(t, err)
	failures, login := l.failures, echoLogin

	e := echo.New()
	e.Use(echolimit.Adapt(guard))
	e.POST("/login/:style", login, echolimit.Adapt(failures))

	ok := echo.WrapHandler(http.HandlerFunc(reached))
	e.GET("/orders/:id", ok, echolimit.Adapt(l.perOrder))
	shop := e.Group("/shop")
	shop.GET("/items/:id", ok)
	shop.GET("/carts/:id", ok)
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		if errors.Is(err, errWrongPassword) {
			err = echo.NewHTTPError(http.StatusUnauthorized, "wrong")
		}
		e.DefaultHTTPErrorHandler(err, c)
	}
	return e
}

func TestEcho(t *testing.T) { testRecipe(t, echoApp, "String", "HTTPError", "own-error") }

func TestEchoLoggersSeeErrorsAndRefusals(t *testing.T) {
	var status int
	var returned error
	e := echo.New()
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			returned = next(c)
			status = c.Response().Status
			return returned
		}
	})
	e.GET("/orders/:id", func(echo.Context) error { return echo.ErrGone }, echolimit.Adapt(newLimits(t).perOrder))

	for _, want := range []struct {
		status int
		err    error
	}{{410, echo.ErrGone}, {429, nil}} {
		e.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/1", nil))
		if status != want.status || !errors.Is(returned, want.err) {
			t.Errorf("the logger saw %d and %v, want %v", status, returned, want)
		}
	}
}
