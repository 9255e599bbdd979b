package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/testserver"
	"github.com/stint/stint/memcachestore"
)

// memcachedGroup has no peer. It sets a hot key, where compare-and-swap is at its
// worst, beside Stint's own rate on many keys.
func memcachedGroup() group {
	manyKeys := func(key string) string { return key }
	oneKey := func(string) string { return "hot" }
	contenders := func(limit stint.Limit) []contender {
		return []contender{
			{"One key", true, onMemcached(limit, oneKey)},
			{"10,000 keys", false, onMemcached(limit, manyKeys)},
		}
	}
	rate := unit{"%.0f/s", true}
	return group{
		name:  "memcached",
		title: "On memcached",
		comparisons: []comparison{
			{"bucket", "Bucket, 64 callers", rate, contenders(stint.Bucket(memcachedLimit, time.Hour, memcachedLimit))},
			{"sliding", "Sliding, 64 callers", rate, contenders(stint.Sliding(memcachedLimit, time.Hour))},
		},
	}
}

const (
	memcachedRequests = 30_000
	memcachedLimit    = 2 * memcachedRequests // with room for the warming up
)

// onMemcached sends the same traffic as on Redis, with each key passed through
// keyOf. A degraded decision counts as a refusal, since memcached did not make it.
func onMemcached(limit stint.Limit, keyOf func(string) string) func(scale) (float64, error) {
	return func(s scale) (float64, error) {
		return withServers(func(t testserver.T) (float64, error) {
			server := testserver.Memcached(t)
			store, err := memcachestore.Open(server.URL(), memcachestore.Secret("bench"), memcachestore.Timeout(3*time.Second), memcachestore.Logger(slog.New(slog.DiscardHandler)))
			if err != nil {
				return 0, err
			}
			limiter, err := stint.New(store, "rule", limit)
			if err != nil {
				return 0, errors.Join(err, store.Close())
			}
			figure, err := redisSpeed(redisCallers, memcachedRequests)(server, func(key string) bool {
				d, err := limiter.Allow(context.Background(), keyOf(key))
				return err == nil && d.Allowed && !d.Degraded
			}, s)
			return figure, errors.Join(err, store.Close())
		})
	}
}
