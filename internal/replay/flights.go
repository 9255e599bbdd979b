package replay

import (
	"container/heap"
	"iter"
)

// flights holds something for each request that is running, until it ends.
type flights[T any] []flight[T]

type flight[T any] struct {
	end  int64
	held T
}

func (q *flights[T]) start(end int64, held T) { heap.Push(q, flight[T]{end, held}) }

// ended takes out what was held for the requests that are over by now.
func (q *flights[T]) ended(now int64) iter.Seq[T] {
	return func(yield func(T) bool) {
		for len(*q) > 0 && (*q)[0].end <= now {
			if !yield(heap.Pop(q).(flight[T]).held) {
				return
			}
		}
	}
}

func (q flights[T]) Len() int           { return len(q) }
func (q flights[T]) Less(i, j int) bool { return q[i].end < q[j].end }
func (q flights[T]) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *flights[T]) Push(f any)        { *q = append(*q, f.(flight[T])) }

func (q *flights[T]) Pop() any {
	last := len(*q) - 1
	f := (*q)[last]
	(*q)[last], *q = flight[T]{}, (*q)[:last]
	return f
}
