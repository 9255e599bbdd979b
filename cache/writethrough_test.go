package cache_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint/stint/cache"
)

var errSaveRefused = errors.New("the database refused")

func saves(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func cacheFirst(t *testing.T, f fleet) {
	c := cachesOf[string](t, f)
	var seen string
	succeeds(t, c[0].WriteThrough(t.Context(), "k", "new", cache.Day, func(ctx context.Context) (err error) {
		seen, err = c[1].Get(ctx, "k")
		return err
	}))
	gives(t, "new")(seen, nil)
	gives(t, "new")(c[2].Get(t.Context(), "k"))
}

func failedSave(t *testing.T, f fleet) {
	ctx, c := t.Context(), cachesOf[string](t, f)
	leaving, leave := context.WithCancel(ctx)
	failsWith(t, c[0].WriteThrough(leaving, "k", "unsaved", cache.Day, func(context.Context) error {
		leave()
		return errSaveRefused
	}), errSaveRefused)
	failsWith(t, errorOf(c[1].Get(ctx, "k")), cache.ErrMiss)

	err := c[0].WriteThrough(ctx, "k", "unsaved", cache.Day, func(context.Context) error { panic("a bug") })
	if err == nil || !strings.Contains(err.Error(), "save function panicked: a bug") {
		t.Errorf("got %v, want the panic", err)
	}
	failsWith(t, errorOf(c[1].Get(ctx, "k")), cache.ErrMiss)

	failsWith(t, c[0].WriteThrough(ctx, "k", "unsaved", cache.Day, func(context.Context) error {
		succeeds(t, c[1].WriteThrough(ctx, "k", "newer", cache.Day, saves(nil)))
		return errSaveRefused
	}), errSaveRefused)
	gives(t, "newer")(c[2].Get(ctx, "k"))
}

func overlappingSaves(t *testing.T, f fleet) {
	ctx, c := t.Context(), cachesOf[string](t, f)
	for key, meanwhile := range map[string]func(key string) error{
		"overtaken": func(k string) error { return c[1].WriteThrough(ctx, k, "saved first", cache.Day, saves(nil)) },
		"evicted and loaded": func(k string) error {
			return errors.Join(c[1].Delete(ctx, k), errorOf(c[1].GetOrLoad(ctx, k, cache.Day, loads("old"))))
		},
	} {
		succeeds(t, c[0].WriteThrough(ctx, key, "saved last", cache.Day, func(context.Context) error { return meanwhile(key) }))
		gives(t, "saved last")(c[2].GetOrLoad(ctx, key, cache.Day, loads("saved last")))
	}
}

func racesLeaveNoStale(t *testing.T, f fleet) {
	ctx, all := t.Context(), cachesOf[int64](t, f)
	for round := range 40 {
		key := strconv.Itoa(round)
		var row atomic.Int64
		load := func(context.Context) (int64, error) {
			defer runtime.Gosched()
			return row.Load(), nil
		}
		atOnce(12, func(i int) {
			switch c := all[i%len(all)]; i % 3 {
			case 0:
				failsWith(t, errorOf(c.GetOrLoad(ctx, key, cache.Day, load)), nil)
			case 1:
				failsWith(t, c.Delete(ctx, key), nil)
			case 2:
				failsWith(t, c.WriteThrough(ctx, key, int64(i), cache.Day, func(context.Context) error {
					runtime.Gosched()
					row.Store(int64(i))
					return nil
				}), nil)
			}
		})
		gives(t, row.Load())(all[0].GetOrLoad(ctx, key, cache.Day, load))
	}
}

func TestOnlyASavedValueGetsItsWholeLifetime(t *testing.T) {
	store, pass := stoppedStore(t)
	ctx, c := t.Context(), cachesOf[int](t, fleet{store})[0]
	succeeds(t, c.WriteThrough(ctx, "saved", 1, cache.Day, saves(nil)))
	succeeds(t, c.WriteThrough(ctx, "unsaved", 2, cache.Day, func(context.Context) error {
		pass(time.Minute)
		failsWith(t, errorOf(c.Get(ctx, "unsaved")), cache.ErrMiss)
		return nil
	}))
	gives(t, 1)(c.Get(ctx, "saved"))
	pass(cache.Day - time.Minute)
	failsWith(t, errorOf(c.Get(ctx, "saved")), cache.ErrMiss)
}
