package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/memstore"
)

const savedKeys = 1_000_000

func stateGroup() group {
	milliseconds := unit{format: "%.1f ms"}
	return group{
		name:  "state",
		title: "Saving a million keys",
		comparisons: []comparison{
			{"stall", "Longest decision during a save", milliseconds, eachState((*savedStore).stallWhileSaving)},
			{"stall-idle", "Longest with no save", milliseconds, eachState((*savedStore).stallWhileIdle)},
			{"save", "Time to save", milliseconds, eachState((*savedStore).timeToSave)},
			{"load", "Time to load", milliseconds, eachState((*savedStore).timeToLoad)},
			{"size", "File", unit{format: "%.1f MB"}, once(eachState((*savedStore).megabytes))},
		},
	}
}

// A savedStore is full of keys, and saves only when it is closed.
type savedStore struct {
	*memstore.Store
	path    string
	limiter *stint.Limiter
	keys    traffic
}

func eachState(figure func(*savedStore) (float64, error)) []contender {
	filled := func(name string, limit stint.Limit, hits int) contender {
		return contender{name, true, func(s scale) (float64, error) {
			dir, err := os.MkdirTemp("", "stint-bench-")
			if err != nil {
				return 0, err
			}
			defer os.RemoveAll(dir)
			store := &savedStore{path: filepath.Join(dir, "state")}
			if store.Store, err = openState(store.path); err != nil {
				return 0, err
			}
			defer store.Close()
			if err := store.fill(limit, s.of(savedKeys), hits); err != nil {
				return 0, err
			}
			return figure(store)
		}}
	}
	return []contender{
		filled("Fixed", stint.Fixed(50, time.Hour), 1),
		filled("Sliding, 5 hits a key", stint.Sliding(50, time.Hour), 5),
	}
}

func openState(path string) (*memstore.Store, error) {
	return memstore.Open(path, memstore.SaveEvery(time.Hour), memstore.Logger(slog.New(slog.DiscardHandler)))
}

func (s *savedStore) fill(limit stint.Limit, keys, hits int) (err error) {
	if s.limiter, err = stint.New(s.Store, "saved", limit); err != nil {
		return err
	}
	all := make([]byte, 0, keys*addressLen)
	for i := range keys {
		all = append(all, address(i)...)
	}
	s.keys = traffic{keys, string(all)}
	for range hits {
		err = errors.Join(err, s.keys.play(s.allow, 0, keys))
	}
	runtime.GC()
	return err
}

func (s *savedStore) allow(key string) bool {
	d, err := s.limiter.Allow(context.Background(), key)
	return err == nil && d.Allowed
}

// longestDuring decides without a pause while work runs, and times every decision.
func (s *savedStore) longestDuring(work func() error) (float64, error) {
	var done atomic.Bool
	result := make(chan time.Duration)
	go func() {
		var longest time.Duration
		start := time.Now()
		for i, last := 0, time.Duration(0); !done.Load(); i = (i + 1) % s.keys.len() {
			s.allow(s.keys.hits[i*addressLen:][:addressLen])
			now := time.Since(start)
			longest, last = max(longest, now-last), now
		}
		result <- longest
	}()
	err := work()
	done.Store(true)
	return inMilliseconds(<-result), err
}

func (s *savedStore) stallWhileSaving() (float64, error) { return s.longestDuring(s.Close) }

// stallWhileIdle shows the machine's own pauses, over the time that a save takes.
func (s *savedStore) stallWhileIdle() (float64, error) {
	start := time.Now()
	if err := s.Close(); err != nil {
		return 0, err
	}
	span := time.Since(start)
	return s.longestDuring(func() error {
		time.Sleep(span)
		return nil
	})
}

func (s *savedStore) timeToSave() (float64, error) {
	start := time.Now()
	err := s.Close()
	return inMilliseconds(time.Since(start)), err
}

func (s *savedStore) timeToLoad() (float64, error) {
	if err := s.Close(); err != nil {
		return 0, err
	}
	start := time.Now()
	loaded, err := openState(s.path)
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	if got, want := loaded.Stats().Keys, s.Stats().Keys; got != want {
		err = fmt.Errorf("%d keys were loaded of %d", got, want)
	}
	return inMilliseconds(took), errors.Join(err, loaded.Close())
}

func (s *savedStore) megabytes() (float64, error) {
	if err := s.Close(); err != nil {
		return 0, err
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return 0, err
	}
	return float64(info.Size()) / 1e6, nil
}

func inMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
