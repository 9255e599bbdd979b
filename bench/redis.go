package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/testserver"
	"github.com/stint/stint/redisstore"
)

const (
	redisKeys    = 10_000
	redisCallers = 64
	floodLasts   = 2 * time.Second
)

func redisGroup() group {
	one := []redisLimiter{stintOnRedis(1), redisRate(1), ululeOnRedis()}
	three := []redisLimiter{stintOnRedis(3), redisRate(3)}
	rate := unit{"%.0f/s", true}
	return group{
		name:    "redis",
		title:   "On Redis",
		modules: []string{"github.com/go-redis/redis_rate/v10", "github.com/ulule/limiter/v3", "github.com/redis/go-redis/v9"},
		comparisons: []comparison{
			{"callers-64", "64 callers", rate, onRedis(one, manyLimit, redisSpeed(redisCallers, 100_000))},
			{"callers-1", "One caller", rate, onRedis(one, manyLimit, redisSpeed(1, 10_000))},
			{"rules-3", "Three rules, 64 callers", rate, onRedis(three, manyLimit, redisSpeed(redisCallers, 40_000))},
			{"flood", "Store calls under a refused flood", unit{format: "%.1f/s"}, onRedis(one, 1, redisFlood)},
		},
	}
}

// A redisLimiter is a library set up to admit perHour hits on each key.
type redisLimiter struct {
	name string
	ours bool
	open func(server *testserver.Server, perHour int) (allow allowFunc, stop func() error, err error)
}

// A redisJob takes one figure from a new limiter on a new server.
type redisJob func(server *testserver.Server, allow allowFunc, s scale) (float64, error)

func onRedis(limiters []redisLimiter, perHour int, j redisJob) []contender {
	var list []contender
	for _, l := range limiters {
		list = append(list, contender{l.name, l.ours, func(s scale) (float64, error) {
			return withServers(func(t testserver.T) (float64, error) {
				server := testserver.Redis(t)
				allow, stop, err := l.open(server, perHour)
				if err != nil {
					return 0, err
				}
				figure, err := j(server, allow, s)
				return figure, errors.Join(err, stop())
			})
		}})
	}
	return list
}

// redisSpeed gives the requests admitted a second, once every key is stored and
// every connection made.
func redisSpeed(callers, requests int) redisJob {
	return func(_ *testserver.Server, allow allowFunc, s scale) (float64, error) {
		keys := make([]string, s.of(redisKeys))
		for i := range keys {
			keys[i] = address(i)
		}
		send := func(callers, requests int) error {
			var wg sync.WaitGroup
			var sent atomic.Int64
			var refused atomic.Bool
			for range callers {
				wg.Go(func() {
					for i := int(sent.Add(1)); i <= requests; i = int(sent.Add(1)) {
						if !allow(keys[i%len(keys)]) {
							refused.Store(true)
						}
					}
				})
			}
			wg.Wait()
			if refused.Load() {
				return errRefused
			}
			return nil
		}

		if err := send(callers, len(keys)); err != nil {
			return 0, err
		}
		start := time.Now()
		err := send(callers, s.of(requests))
		return float64(s.of(requests)) / time.Since(start).Seconds(), err
	}
}

// redisFlood gives the scripts that the server runs a second, while one client
// that has been refused keeps asking.
func redisFlood(server *testserver.Server, allow allowFunc, s scale) (float64, error) {
	key := address(0)
	if !allow(key) || allow(key) {
		return 0, errors.New("a limit of 1 did not admit exactly one hit")
	}
	server.Do("CONFIG", "RESETSTAT")

	var wg sync.WaitGroup
	var admitted atomic.Bool
	lasts, start := time.Duration(float64(floodLasts)*float64(s)), time.Now()
	for range redisCallers {
		wg.Go(func() {
			for time.Since(start) < lasts {
				if allow(key) {
					admitted.Store(true)
				}
				runtime.Gosched() // as a server's handlers do; spinning would starve the connection
			}
		})
	}
	wg.Wait()
	elapsed := time.Since(start)
	if admitted.Load() {
		return 0, errors.New("a hit of the flood was admitted")
	}

	var calls float64
	for _, m := range regexp.MustCompile(`cmdstat_eval\w*:calls=(\d+)`).FindAllStringSubmatch(server.Do("INFO", "commandstats"), -1) {
		n, _ := strconv.ParseFloat(m[1], 64) // digits, by the pattern
		calls += n
	}
	return calls / elapsed.Seconds(), nil
}

// stintOnRedis has each request checked by several bucket rules. A degraded
// decision counts as a refusal, since Redis did not make it.
func stintOnRedis(rules int) redisLimiter {
	return redisLimiter{"Stint bucket", true, func(server *testserver.Server, perHour int) (allowFunc, func() error, error) {
		ctx := context.Background()
		store, err := redisstore.Open(server.URL(), redisstore.Secret("bench"), redisstore.Timeout(3*time.Second), redisstore.Logger(slog.New(slog.DiscardHandler)))
		if err != nil {
			return nil, nil, err
		}
		limiters := make([]*stint.Limiter, rules)
		for i := range limiters {
			limiters[i], err = stint.New(store, fmt.Sprint("rule", i), stint.Bucket(int64(perHour), time.Hour, int64(perHour)))
			if err != nil {
				return nil, nil, errors.Join(err, store.Close())
			}
		}
		return func(key string) bool {
			checks := make([]stint.Check, 0, 3)
			for _, l := range limiters {
				checks = append(checks, l.For(key))
			}
			d, err := stint.AllowAll(ctx, checks...)
			return err == nil && d.Allowed && !d.Degraded
		}, store.Close, nil
	}}
}

// goRedis gives every caller a connection, so that none waits for the pool.
func goRedis(server *testserver.Server) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: redisCallers})
}

// redisRate makes a call for each rule, having no way to check several at once.
func redisRate(rules int) redisLimiter {
	return redisLimiter{"go-redis/redis_rate", false, func(server *testserver.Server, perHour int) (allowFunc, func() error, error) {
		ctx, client := context.Background(), goRedis(server)
		l := redis_rate.NewLimiter(client)
		return func(key string) bool {
			for rule := range rules {
				result, err := l.Allow(ctx, strconv.Itoa(rule)+key, redis_rate.PerHour(perHour))
				if err != nil || result.Allowed == 0 {
					return false
				}
			}
			return true
		}, client.Close, nil
	}}
}

func ululeOnRedis() redisLimiter {
	return redisLimiter{"ulule/limiter", false, func(server *testserver.Server, perHour int) (allowFunc, func() error, error) {
		ctx, client := context.Background(), goRedis(server)
		store, err := ululeredis.NewStore(client)
		if err != nil {
			return nil, nil, errors.Join(err, client.Close())
		}
		l := ulule.New(store, ulule.Rate{Period: time.Hour, Limit: int64(perHour)})
		return func(key string) bool {
			state, err := l.Get(ctx, key)
			return err == nil && !state.Reached
		}, client.Close, nil
	}}
}
