package main

import (
	"fmt"
	"runtime"
	"slices"
)

// A group is one table: its comparisons are the columns.
type group struct {
	name, title string
	modules     []string // the peers whose versions are reported
	comparisons []comparison

	slices int    // how many figures each contender gives in a round, if several
	stage  *stage // for servers that stay up between figures, if any
}

func (g group) nameOf(c comparison) string { return g.name + "/" + c.name }

// A comparison gives the same job to several contenders.
type comparison struct {
	name, title string
	unit        unit
	contenders  []contender
}

// A contender is one way to do a comparison's job.
type contender struct {
	name string
	ours bool // shown with its ratio to the best of those that are not

	// measure sets up, takes one figure and tears down, so that no contender
	// pays for another's heap or goroutines.
	measure func(scale) (float64, error)
}

// once spares the later rounds a figure that does not depend on timing.
func once(contenders []contender) []contender {
	for i, c := range contenders {
		var figure float64
		var taken bool
		contenders[i].measure = func(s scale) (_ float64, err error) {
			if !taken {
				figure, err = c.measure(s)
				taken = err == nil
			}
			return figure, err
		}
	}
	return contenders
}

// A unit says how to print figures and rank them.
type unit struct {
	format       string
	moreIsBetter bool
}

var (
	nanoseconds = unit{format: "%.0f ns"}
	heapBytes   = unit{format: "%.0f B"}
	allocations = unit{format: "%.2f"}
)

// A scale shrinks a job: 1 is its full size, and tests use far less.
type scale float64

func (s scale) of(n int) int { return max(int(float64(n)*float64(s)), 1) }

// A result holds the median of each of a comparison's contenders.
type result struct {
	comparison
	medians []float64
}

// run interleaves the contenders, and starts each round with a different one,
// so that a machine whose speed drifts favours none.
func (c comparison) run(rounds int, s scale) (result, error) {
	figures := make([][]float64, len(c.contenders))
	for round := range rounds {
		for turn := range c.contenders {
			i := (round + turn) % len(c.contenders)
			runtime.GC()
			figure, err := c.contenders[i].measure(s)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", c.contenders[i].name, err)
			}
			figures[i] = append(figures[i], figure)
		}
	}
	r := result{comparison: c}
	for _, f := range figures {
		slices.Sort(f)
		r.medians = append(r.medians, (f[(rounds-1)/2]+f[rounds/2])/2)
	}
	return r, nil
}

// lead returns how many times better than the best peer contender i did. There
// is no such ratio without a peer, or when either figure is zero.
func (r result) lead(i int) (ratio float64, ok bool) {
	var ratios []float64
	for j, peer := range r.contenders {
		switch {
		case peer.ours:
		case r.medians[i] == 0 || r.medians[j] == 0:
			return 0, false
		case r.unit.moreIsBetter:
			ratios = append(ratios, r.medians[i]/r.medians[j])
		default:
			ratios = append(ratios, r.medians[j]/r.medians[i])
		}
	}
	if len(ratios) == 0 {
		return 0, false
	}
	return slices.Min(ratios), true
}
