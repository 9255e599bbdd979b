// Package memkv is the kv.Table of the memory store, bounded by bytes.
package memkv

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stint/stint/internal/kv"
)

// DefaultMaxBytes bounds a table unless it is told otherwise.
const DefaultMaxBytes = 64 << 20

// overhead is about what an entry takes beside its key and value.
const overhead = 160

// A Host is a store that tables live in.
type Host interface {
	// Now is the store's time, in Unix microseconds.
	Now() int64
	// Tables holds the store's tables by name.
	Tables() *sync.Map
}

type table struct {
	host    Host
	records *otter.Cache[string, kv.Record]
}

// Open returns the host's table of a name. A positive maxBytes becomes its bound.
func Open(host Host, name string, maxBytes int64) kv.Table {
	found, ok := host.Tables().Load(name)
	if !ok {
		found, _ = host.Tables().LoadOrStore(name, newTable(host))
	}
	t, _ := found.(*table)
	if maxBytes > 0 {
		t.records.SetMaximum(uint64(maxBytes))
	}
	return t
}

// newTable has otter expire entries too. It declines new keys only when it is full,
// so it must not fill up with dead ones.
func newTable(host Host) *table {
	records := otter.Must(&otter.Options[string, kv.Record]{
		MaximumWeight: DefaultMaxBytes,
		Weigher:       func(key string, r kv.Record) uint32 { return uint32(weight(key, r.Value)) },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, kv.Record]) time.Duration {
			left := min(e.Value.Expires-e.SnapshotAtNano/1000, kv.Century.Microseconds())
			return time.Duration(max(left, 1)) * time.Microsecond
		}),
		Clock:    clock{host},
		Executor: func(upkeep func()) { upkeep() },
	})
	records.StopAllGoroutines() // callers do the upkeep, so there is nothing to close
	return &table{host: host, records: records}
}

func weight(key string, value []byte) uint64 { return uint64(len(key) + len(value) + overhead) }

type clock struct{ host Host }

func (c clock) NowNano() int64                    { return c.host.Now() * 1000 }
func (clock) Tick(time.Duration) <-chan time.Time { return nil }

func (t *table) Get(ctx context.Context, key string) (kv.Entry, error) {
	if err := ctx.Err(); err != nil {
		return kv.Entry{}, err
	}
	r, _ := t.records.GetIfPresent(key)
	return r.At(t.host.Now()), nil
}

func (t *table) Put(ctx context.Context, key string, w kv.Write) (after kv.Entry, taken bool, err error) {
	if err := ctx.Err(); err != nil {
		return kv.Entry{}, false, err
	}
	if size, most := weight(key, w.Value), t.records.GetMaximum(); size > most && w.Kind != kv.Absent {
		return kv.Entry{}, false, fmt.Errorf("%w: with its key it takes %d bytes, and MaxBytes is %d", kv.ErrTooLarge, size, most)
	}
	// The key is copied, lest it keep alive a request that it was cut from.
	t.records.Compute(strings.Clone(key), func(r kv.Record, _ bool) (kv.Record, otter.ComputeOp) {
		now := t.host.Now()
		r, taken = w.Apply(r, now)
		after = r.At(now)
		switch {
		case !taken:
			return r, otter.CancelOp
		case after.Kind == kv.Absent:
			return r, otter.InvalidateOp
		}
		return r, otter.WriteOp
	})
	return after, taken, nil
}
