package memory

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/stint/stint/internal/algo"
)

const (
	cacheLine  = 64
	shardCount = 64
)

// A table holds the keys of one rule.
type table struct {
	shards [shardCount]shard
	name   string
	limit  algo.Limit // only the parts that a rule's ID covers are relied on
	window atomic.Pointer[window]
}

// A window is a span of time within one calendar window, which ends with it.
type window struct{ from, end int64 }

// windowEnd remembers the last answer, since a time zone is slow to consult.
func (t *table) windowEnd(now int64) int64 {
	w := t.window.Load()
	if w == nil || now < w.from || now >= w.end {
		w = &window{from: now, end: t.limit.Unit.End(now, t.limit.Zone)}
		t.window.Store(w)
	}
	return w.end
}

// A tag stands for a key: 62 bits of its hash, and two flags.
type tag uint64

const (
	occupied tag = 1 << iota // set in every tag, so that zero is an empty slot
	hasExtra                 // in a slot: the shard's extras hold more of this key
	flagBits = iota
)

func (s *Store) tag(key string) tag {
	return tag(xxh3.HashStringSeed(key, s.seed))&^hasExtra | occupied
}

func (k tag) shard() int { return int(k >> flagBits % shardCount) }

// home is where the search for k starts among n slots. It uses the high half of
// the hash, and the shard the low.
func (k tag) home(n int) int { return int(uint64(k>>32) * uint64(n) >> 32) }
