package cache_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint/cache"
)

func awaitWaiters(c *cache.Cache[string], n int) {
	for c.Waiting() != n {
		time.Sleep(time.Millisecond)
	}
}

func missesShareALoad(t *testing.T, f fleet) {
	const callers = 32
	c := cachesOf[string](t, f)
	var calls atomic.Int64
	atOnce(callers, func(int) {
		gives(t, "loaded")(c[0].GetOrLoad(t.Context(), "k", cache.Day, func(context.Context) (string, error) {
			if calls.Add(1) == 1 {
				awaitWaiters(c[0], callers)
			}
			return "loaded", nil
		}))
	})
	if calls.Load() != 1 {
		t.Errorf("%d loads, want 1", calls.Load())
	}
	gives(t, "loaded")(c[1].GetOrLoad(t.Context(), "k", cache.Day, loads("again")))
}

func slowLoadLoses(t *testing.T, f fleet) {
	ctx, c := t.Context(), cachesOf[string](t, f)
	other := c[1]
	for key, meanwhile := range map[string]struct {
		write func(key string) error
		want  string
	}{
		"set":     {func(k string) error { return other.Set(ctx, k, "new", cache.Day) }, "new"},
		"add":     {func(k string) error { return errorOf(other.Add(ctx, k, "new", cache.Day)) }, "new"},
		"through": {func(k string) error { return other.WriteThrough(ctx, k, "new", cache.Day, saves(nil)) }, "new"},
		"replace": {func(k string) error { return errorOf(other.Replace(ctx, k, "new", cache.Day)) }, "reloaded"},
		"delete":  {func(k string) error { return other.Delete(ctx, k) }, "reloaded"},
		"set and delete": {func(k string) error {
			return errors.Join(other.Set(ctx, k, "new", cache.Day), other.Delete(ctx, k))
		}, "reloaded"},
		"delete and load on the same instance": {func(k string) error {
			return errors.Join(other.Delete(ctx, k), errorOf(c[0].GetOrLoad(ctx, k, cache.Day, loads("new"))))
		}, "new"},
	} {
		t.Run(key, func(t *testing.T) {
			gives(t, "stale")(c[0].GetOrLoad(ctx, key, cache.Day, func(context.Context) (string, error) {
				failsWith(t, errorOf(other.Get(ctx, key)), cache.ErrMiss)
				return "stale", meanwhile.write(key)
			}))
			gives(t, meanwhile.want)(c[2].GetOrLoad(ctx, key, cache.Day, loads("reloaded")))
		})
	}
}

func failedLoad(t *testing.T, f fleet) {
	const callers = 8
	c := cachesOf[string](t, f)[0]
	for want, fail := range map[string]func() error{
		"no such row":         func() error { return errors.New("no such row") },
		"panicked: a bug":     func() error { panic("a bug") },
		"ended its goroutine": func() error { runtime.Goexit(); return nil },
	} {
		atOnce(callers, func(int) {
			_, err := c.GetOrLoad(t.Context(), want, cache.Day, func(context.Context) (string, error) {
				awaitWaiters(c, callers)
				return "", fail()
			})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		})
		gives(t, "mended")(c.GetOrLoad(t.Context(), want, cache.Day, loads("mended")))
		gives(t, "mended")(c.Get(t.Context(), want))
	}
}

func callerLeaves(t *testing.T, f fleet) {
	c := cachesOf[string](t, f)[0]
	// The first load heeds the context that it is given, or else its caller's.
	for _, want := range []string{"first", "second"} {
		first, leave := context.WithCancel(t.Context())
		loading, left := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(left)
			_, err := c.GetOrLoad(first, want, cache.Day, func(ctx context.Context) (string, error) {
				close(loading)
				awaitWaiters(c, 2)
				leave()
				<-left
				if want == "second" {
					return "", first.Err()
				}
				return "first", ctx.Err()
			})
			failsWith(t, err, context.Canceled)
		}()
		<-loading
		gives(t, want)(c.GetOrLoad(t.Context(), want, cache.Day, loads("second")))
		gives(t, want)(c.Get(t.Context(), want))
	}
}

func abandonedLoad(t *testing.T, f fleet) {
	c := cachesOf[string](t, f)[0]
	caller, leave := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	_, err := c.GetOrLoad(caller, "k", cache.Day, func(ctx context.Context) (string, error) {
		leave()
		<-ctx.Done()
		close(cancelled)
		<-t.Context().Done() // it hangs all the same
		return "", ctx.Err()
	})
	failsWith(t, err, context.Canceled)
	<-cancelled
	gives(t, "next")(c.GetOrLoad(t.Context(), "k", cache.Day, loads("next")))
}
