package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/store"
)

// An Outcome is how an admitted request ended, as one rule sees it.
type Outcome uint8

// The outcomes.
const (
	Failure Outcome = iota + 1 // it counts, and locks the key out if it has left it full
	Success                    // it is refunded
	Cleared                    // the key is reset
)

// Report settles Checks[i] by the request's outcome. It does nothing if that
// check spent nothing, or has been settled or refunded.
func (d *Decision) Report(ctx context.Context, i int, outcome Outcome) error {
	c := &d.Checks[i]
	switch outcome {
	case Failure:
		if len(c.Rule.Ladder.Steps) == 0 { // nothing for the store to do
			c.Verdict.Spent = false
		}
		return d.settle(ctx, c, algo.Strike)
	case Success:
		return d.settle(ctx, c, algo.Refund)
	case Cleared:
		return d.settle(ctx, c, algo.Reset)
	}
	return fmt.Errorf("unknown outcome %d", outcome)
}

// Refund undoes whatever the decision spent, and frees its slots.
func (d *Decision) Refund(ctx context.Context) error {
	return d.giveBack(ctx, func(*store.Check) bool { return true })
}

// Release frees the decision's concurrent slots.
func (d *Decision) Release(ctx context.Context) error { return d.giveBack(ctx, holdsSlot) }

func holdsSlot(c *store.Check) bool { return c.Verdict.Spent && c.Rule.Limit.Kind == algo.Concurrent }

func (d *Decision) giveBack(ctx context.Context, wanted func(*store.Check) bool) (err error) {
	d.leases.stop()
	d.leases = nil
	for i := range d.Checks {
		if c := &d.Checks[i]; wanted(c) {
			err = errors.Join(err, d.settle(ctx, c, algo.Refund))
		}
	}
	return err
}

// settle makes the one change that a spent hit may have. A change that fails is
// not tried again, because it may have run. It outlives the context, which has
// often just ended with its request.
func (d *Decision) settle(ctx context.Context, c *store.Check, op algo.Op) error {
	if !c.Verdict.Spent {
		return nil
	}
	c.Verdict.Spent = false
	change := algo.Change{Op: op, Receipt: c.Verdict.Receipt}
	if err := d.backend.Amend(context.WithoutCancel(ctx), c, change); err != nil {
		return fmt.Errorf("rule %q: %w", c.Rule.Name, err)
	}
	if o := d.last.Observer(); o != nil {
		tellLockOut(o, c)
	}
	return nil
}

// Restore adds a check that has spent with the given receipt, so that it can be
// refunded or reported. It must not be unlimited, or repeat another check.
func (d *Decision) Restore(c Check, receipt algo.Receipt) error {
	if err := d.Add(c); err != nil {
		return err
	}
	d.Allowed = true
	d.Checks[len(d.Checks)-1].Verdict = algo.Verdict{Allowed: true, Spent: true, Receipt: receipt}
	return nil
}
