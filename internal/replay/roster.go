package replay

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
)

// listed is the length of each list of callers or paths in a Report.
const listed = 10

// maxLabel is the most bytes of a caller or a path that a Report repeats.
const maxLabel = 200

// A roster keeps a T for each of the first keys that it meets. It holds their
// hashes, so a long key costs no more than a short one.
type roster[T any] struct {
	byHash map[uint64]*T
	seed   maphash.Seed
	most   int
	full   bool // some key was left out
}

func newRoster[T any](most int) roster[T] {
	return roster[T]{byHash: map[uint64]*T{}, seed: maphash.MakeSeed(), most: most}
}

// of returns the entry of key, or nil if there is no room for it.
func (r *roster[T]) of(key string) *T {
	hash := maphash.String(r.seed, key)
	entry := r.byHash[hash]
	switch {
	case entry != nil:
	case len(r.byHash) < r.most:
		entry = new(T)
		r.byHash[hash] = entry
	default:
		r.full = true
	}
	return entry
}

// label returns a short copy of text, which does not pin the log's buffer.
func label(text string) string {
	const cut = "…"
	if len(text) > maxLabel {
		return strings.ToValidUTF8(text[:maxLabel-len(cut)], "") + cut
	}
	return strings.Clone(text)
}

// foremost returns the listed items with the highest counts, ties by name.
func foremost[T any](items []T, rank func(*T) (count int64, name string)) []T {
	slices.SortFunc(items, func(a, b T) int {
		countA, nameA := rank(&a)
		countB, nameB := rank(&b)
		return cmp.Or(cmp.Compare(countB, countA), cmp.Compare(nameA, nameB))
	})
	return append([]T{}, items[:min(len(items), listed)]...)
}
