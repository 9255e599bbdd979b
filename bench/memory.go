package main

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	manyKeys   = 100_000
	hitsPerKey = 20
	hotHits    = 2_000_000
	heapKeys   = 900_000

	// Limits an hour, high enough to admit every hit and low enough that no
	// key is back to new between two of its hits.
	manyLimit = 100
	hotLimit  = 100_000_000
)

var errRefused = errors.New("a hit was refused, so the figure would not be for admitted hits")

func memoryGroup() group {
	// The exact sliding log holds 64 hits, too few for one hot key.
	many := append(append(stintLimiters(), stintExactSliding()), peerLimiters()...)
	hot := append(stintLimiters(), peerLimiters()...)
	return group{
		name:  "memory",
		title: "In memory",
		modules: []string{
			"golang.org/x/time",
			"github.com/sethvargo/go-limiter",
			"github.com/throttled/throttled/v2",
			"github.com/ulule/limiter/v3",
		},
		comparisons: []comparison{
			{"keys-1", "100,000 keys, one core", nanoseconds, each(many, manyLimit, speed(1, manyKeyTraffic))},
			{"keys-2", "100,000 keys, two cores", nanoseconds, each(many, manyLimit, speed(2, manyKeyTraffic))},
			{"hot-1", "One key, one core", nanoseconds, each(hot, hotLimit, speed(1, hotKeyTraffic))},
			{"hot-2", "One key, two cores", nanoseconds, each(hot, hotLimit, speed(2, hotKeyTraffic))},
			{"heap", "Heap per key", heapBytes, once(each(many, manyLimit, heapPerKey))},
			{"allocs", "Allocations per decision", allocations, once(each(many, manyLimit, allocsPerHit))},
		},
	}
}

// A job takes one figure from a new limiter.
type job func(allow allowFunc, s scale) (float64, error)

func each(limiters []memoryLimiter, perHour int, j job) []contender {
	var list []contender
	for _, l := range limiters {
		list = append(list, contender{l.name, l.ours, func(s scale) (float64, error) {
			allow, stop, err := l.open(perHour)
			if err != nil {
				return 0, err
			}
			figure, err := j(allow, s)
			return figure, errors.Join(err, stop())
		}})
	}
	return list
}

// speed times traffic shared among cores, in wall time per decision.
func speed(cores int, load func(scale) traffic) job {
	return func(allow allowFunc, s scale) (float64, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		t := load(s)
		if err := introduce(allow, t.keys); err != nil {
			return 0, err
		}
		runtime.GC()

		var wg sync.WaitGroup
		var refused atomic.Bool
		share := t.len() / cores
		start := time.Now()
		for core := range cores {
			wg.Go(func() {
				if t.play(allow, core*share, (core+1)*share) != nil {
					refused.Store(true)
				}
			})
		}
		wg.Wait()
		if refused.Load() {
			return 0, errRefused
		}
		return float64(time.Since(start)) / float64(share*cores), nil
	}
}

func heapPerKey(allow allowFunc, s scale) (float64, error) {
	keys := s.of(heapKeys)
	before := settledMemory().HeapAlloc
	err := introduce(allow, keys)
	after := settledMemory().HeapAlloc
	runtime.KeepAlive(allow)
	return (float64(after) - float64(before)) / float64(keys), err
}

func allocsPerHit(allow allowFunc, s scale) (float64, error) {
	t := manyKeyTraffic(s)
	if err := introduce(allow, t.keys); err != nil {
		return 0, err
	}
	before := settledMemory().Mallocs
	err := t.play(allow, 0, t.len())
	after := settledMemory().Mallocs
	// Whole hundredths, to drop the runtime's own few allocations.
	return float64((after-before)*100/uint64(t.len())) / 100, err
}

func settledMemory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

// introduce makes the first n keys known to a limiter.
func introduce(allow allowFunc, n int) error {
	for i := range n {
		if !allow(address(i)) {
			return errRefused
		}
	}
	return nil
}

const addressLen = len("10.100.100.100")

// address returns one of ten million keys of the same length.
func address(i int) string {
	key := []byte("10.100.100.100")
	for _, digit := range [...]int{13, 12, 9, 8, 5, 4, 1} {
		key[digit] += byte(i % 10)
		i /= 10
	}
	return string(key)
}

// Traffic is the keys of a run of hits, end to end. As in a server, the key
// in hand is in the processor's cache and is not the string that a limiter kept.
type traffic struct {
	keys int
	hits string
}

func (t traffic) len() int { return len(t.hits) / addressLen }

func (t traffic) play(allow allowFunc, from, to int) error {
	for i := from; i < to; i++ {
		if !allow(t.hits[i*addressLen:][:addressLen]) {
			return errRefused
		}
	}
	return nil
}

func manyKeyTraffic(s scale) traffic {
	keys := make([]string, s.of(manyKeys))
	for i := range keys {
		keys[i] = address(i)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var hits strings.Builder
	for range hitsPerKey {
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		hits.WriteString(strings.Join(keys, ""))
	}
	return traffic{len(keys), hits.String()}
}

func hotKeyTraffic(s scale) traffic {
	return traffic{1, strings.Repeat(address(0), s.of(hotHits))}
}
