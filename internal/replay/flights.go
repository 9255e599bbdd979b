package replay

import (
	"container/heap"
	"context"
	"time"

	"github.com/stint/stint/internal/rules"
)

// A flight is a request that is running, as far as concurrent rules go. One that
// was refused holds no slot in the store, but is still part of the demand.
type flight struct {
	end       time.Time
	judgement *rules.Judgement
	slots     []slot
}

type slot struct {
	caller *caller // nil if there are too many to follow
	cost   int64
}

// flights is a heap with the first to end on top.
type flights []*flight

// start takes f's judgement, and frees it once it is done with.
func (q *flights) start(f flight) {
	if len(f.slots) == 0 {
		f.judgement.Free()
		return
	}
	heap.Push(q, new(f))
}

// land ends the flights that are over by now.
func (q *flights) land(ctx context.Context, now time.Time) error {
	for len(*q) > 0 && !(*q)[0].end.After(now) {
		f := heap.Pop(q).(*flight)
		for _, s := range f.slots {
			if s.caller != nil {
				s.caller.inFlight -= s.cost
			}
		}
		if err := f.judgement.Decision.Release(ctx); err != nil {
			return err
		}
		f.judgement.Free()
	}
	return nil
}

func (q flights) Len() int           { return len(q) }
func (q flights) Less(i, j int) bool { return q[i].end.Before(q[j].end) }
func (q flights) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *flights) Push(f any)        { *q = append(*q, f.(*flight)) }

func (q *flights) Pop() any {
	last := len(*q) - 1
	f := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return f
}
