package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/cache"
	"github.com/stint/stint/internal/testserver"
	"github.com/stint/stint/memstore"
	"github.com/stint/stint/redisstore"
)

const (
	cacheWriters   = 64
	dbConnections  = 4
	dbStatement    = 5 * time.Millisecond
	backlogWriters = 512
)

// cacheGroup sets write-behind beside write-through. No key is written twice, so no
// write is spared its trip to the database.
func cacheGroup() group {
	const onFile, onStream = "Write-behind, file", "Write-behind, Redis with `appendfsync always`"
	backlog := func(n int) []contender { // a stream's backlog is in Redis's memory, not in ours
		return once([]contender{{onFile, true, behindOn(fileQueue, backlogHeap(n))}})
	}
	heap := unit{format: "%.1f MiB"}
	return group{
		name:  "cache",
		title: "Writing to a database that takes 5 ms a statement over 4 connections",
		comparisons: []comparison{
			{"writes", "Acknowledged, 64 writers", unit{"%.0f/s", true}, []contender{
				{onFile, true, behindOn(fileQueue, behindSpeed)},
				{onStream, true, behindOn(streamQueue, behindSpeed)},
				{"Write-through", false, throughSpeed},
			}},
			{"heap-100k", "Heap with 100,000 queued", heap, backlog(100_000)},
			{"heap-1m", "Heap with 1,000,000 queued", heap, backlog(1_000_000)},
		},
	}
}

type benchProfile struct{ Name, City string }

var aProfile = benchProfile{"Ada Lovelace", "London"}

// A slowDatabase holds a token for each connection in use.
type slowDatabase chan struct{}

func (db slowDatabase) exec(context.Context) error {
	db <- struct{}{}
	time.Sleep(dbStatement)
	<-db
	return nil
}

// profileCache is small enough to be full early, so that only the queue can grow.
func profileCache(store stint.Store) (*cache.Cache[benchProfile], error) {
	return cache.New[benchProfile](store, "profiles", cache.MaxBytes(4<<20))
}

// writeRate makes n writes, and returns how many were acknowledged a second.
func writeRate(writers, n int, write func(ctx context.Context, key string) error) (float64, error) {
	var wg sync.WaitGroup
	var sent atomic.Int64
	errs, start := make([]error, writers), time.Now()
	for w := range writers {
		wg.Go(func() {
			for i := int(sent.Add(1)); i <= n && errs[w] == nil; i = int(sent.Add(1)) {
				errs[w] = write(context.Background(), strconv.Itoa(i*7919%10_000_019)) // scattered, as accounts are
			}
		})
	}
	wg.Wait()
	return float64(n) / time.Since(start).Seconds(), errors.Join(errs...)
}

func throughSpeed(s scale) (float64, error) {
	store, db := memstore.New(), make(slowDatabase, dbConnections)
	defer store.Close()
	c, err := profileCache(store)
	if err != nil {
		return 0, err
	}
	return writeRate(cacheWriters, s.of(1000), func(ctx context.Context, key string) error {
		return c.WriteThrough(ctx, key, aProfile, time.Hour, db.exec)
	})
}

// A queueSetup returns a store for the cache, and the queue that goes with it.
type queueSetup func(testserver.T) (stint.Store, cache.BehindOption)

func fileQueue(t testserver.T) (stint.Store, cache.BehindOption) {
	store := memstore.New()
	t.Cleanup(func() { _ = store.Close() })
	return store, cache.QueueFile(filepath.Join(t.TempDir(), "queue"))
}

func streamQueue(t testserver.T) (stint.Store, cache.BehindOption) {
	server := testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always")
	store, err := redisstore.Open(server.URL(), redisstore.Secret("bench"), redisstore.Timeout(10*time.Second))
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store, cache.QueueStream(store)
}

type (
	saveFunc  = func(context.Context, []cache.Write[benchProfile]) error
	behindJob func(start func(saveFunc) *cache.Behind[benchProfile], s scale) (float64, error)
)

func behindOn(setup queueSetup, j behindJob) func(scale) (float64, error) {
	return func(s scale) (float64, error) {
		return withServers(func(t testserver.T) (float64, error) {
			store, queue := setup(t)
			c, err := profileCache(store)
			if err != nil {
				return 0, err
			}
			return j(func(save saveFunc) *cache.Behind[benchProfile] {
				b, err := c.WriteBehind(save, queue, cache.SaveLogger(slog.New(slog.DiscardHandler)))
				if err != nil {
					t.Fatalf("%v", err)
				}
				return b
			}, s)
		})
	}
}

func setOn(b *cache.Behind[benchProfile]) func(context.Context, string) error {
	return func(ctx context.Context, key string) error { return b.Set(ctx, key, aProfile, time.Hour) }
}

// behindSpeed saves each batch in one statement, and checks that every write arrives.
func behindSpeed(start func(saveFunc) *cache.Behind[benchProfile], s scale) (float64, error) {
	db, n, saved := make(slowDatabase, dbConnections), s.of(30_000), 0
	b := start(func(ctx context.Context, batch []cache.Write[benchProfile]) error {
		saved += len(batch)
		return db.exec(ctx)
	})
	rate, err := writeRate(cacheWriters, n, setOn(b))
	if err = errors.Join(err, b.Close(context.Background())); err == nil && saved != n {
		err = fmt.Errorf("%d of %d writes were saved", saved, n)
	}
	return rate, err
}

// backlogHeap gives this process's heap once n writes are queued for a database that is down.
func backlogHeap(n int) behindJob {
	return func(start func(saveFunc) *cache.Behind[benchProfile], s scale) (float64, error) {
		b := start(func(context.Context, []cache.Write[benchProfile]) error { return errors.New("down") })
		_, err := writeRate(backlogWriters, s.of(n), setOn(b))
		heap := settledMemory().HeapAlloc

		ctx, cancel := context.WithCancel(context.Background())
		stats, statsErr := b.Stats(ctx)
		cancel()
		_ = b.Close(ctx) // it can only say that the writes are unsaved
		if err = errors.Join(err, statsErr); err == nil && stats.Depth+stats.Parked != s.of(n) {
			err = fmt.Errorf("the queue has %+v after %d writes", stats, s.of(n))
		}
		return float64(heap) / (1 << 20), err
	}
}
