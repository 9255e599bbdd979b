package main

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	throttledstore "github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/stint/stint"
	"github.com/stint/stint/memstore"
)

// An allowFunc decides one hit. An error counts as a refusal.
type allowFunc func(key string) bool

// A memoryLimiter is a library set up to admit perHour hits on each key, all
// at once if need be.
type memoryLimiter struct {
	name string
	ours bool
	open func(perHour int) (allow allowFunc, stop func() error, err error)
}

func stintLimiters() []memoryLimiter {
	return []memoryLimiter{
		stintLimiter("Stint bucket", func(n int64) stint.Limit { return stint.Bucket(n, time.Hour, n) }),
		stintLimiter("Stint fixed", func(n int64) stint.Limit { return stint.Fixed(n, time.Hour) }),
		stintLimiter("Stint sliding", func(n int64) stint.Limit { return stint.Sliding(n, time.Hour) }),
	}
}

func stintExactSliding() memoryLimiter {
	return stintLimiter("Stint sliding, N ≤ 64", func(int64) stint.Limit { return stint.Sliding(64, time.Hour) })
}

func stintLimiter(name string, limit func(perHour int64) stint.Limit, options ...memstore.Option) memoryLimiter {
	return memoryLimiter{name, true, func(perHour int) (allowFunc, func() error, error) {
		ctx := context.Background()
		store := memstore.New(options...)
		l, err := stint.New(store, "bench", limit(int64(perHour)))
		return func(key string) bool {
			d, err := l.Allow(ctx, key)
			return err == nil && d.Allowed
		}, store.Close, err
	}}
}

// peerLimiters are set up for speed alone: none bounds its keys or sweeps them.
func peerLimiters() []memoryLimiter {
	return []memoryLimiter{
		{name: "x/time/rate behind a map", open: openRate},
		{name: "sethvargo/go-limiter", open: openSethvargo},
		{name: "throttled", open: openThrottled},
		{name: "ulule/limiter", open: openUlule},
	}
}

func nothingToStop() error { return nil }

func openRate(perHour int) (allowFunc, func() error, error) {
	var mu sync.RWMutex
	limiters := map[string]*rate.Limiter{}
	return func(key string) bool {
		mu.RLock()
		l := limiters[key]
		mu.RUnlock()
		if l == nil {
			mu.Lock()
			if l = limiters[key]; l == nil {
				l = rate.NewLimiter(rate.Limit(float64(perHour)/time.Hour.Seconds()), perHour)
				limiters[key] = l
			}
			mu.Unlock()
		}
		return l.Allow()
	}, nothingToStop, nil
}

func openSethvargo(perHour int) (allowFunc, func() error, error) {
	ctx := context.Background()
	store, err := memorystore.New(&memorystore.Config{Tokens: uint64(perHour), Interval: time.Hour, DisablePurge: true})
	return func(key string) bool {
		_, _, _, ok, err := store.Take(ctx, key)
		return err == nil && ok
	}, func() error { return store.Close(ctx) }, err
}

func openThrottled(perHour int) (allowFunc, func() error, error) {
	ctx := context.Background()
	store, err := throttledstore.NewCtx(0)
	if err != nil {
		return nil, nil, err
	}
	l, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerHour(perHour), MaxBurst: perHour - 1})
	if err != nil {
		return nil, nil, err
	}
	l.SetMaxCASAttemptsLimit(math.MaxInt) // by default it gives up on a contended key
	return func(key string) bool {
		limited, _, err := l.RateLimitCtx(ctx, key, 1)
		return err == nil && !limited
	}, nothingToStop, nil
}

func openUlule(perHour int) (allowFunc, func() error, error) {
	ctx := context.Background()
	l := ulule.New(ululestore.NewStoreWithOptions(ulule.StoreOptions{}), ulule.Rate{Period: time.Hour, Limit: int64(perHour)})
	return func(key string) bool {
		state, err := l.Get(ctx, key)
		return err == nil && !state.Reached
	}, nothingToStop, nil
}
