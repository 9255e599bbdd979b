package remote

import (
	"time"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/store"
)

// Waits that are only hints, since nobody knows when the store will be ready.
const (
	outageWait    = int64(time.Second / time.Microsecond)
	contendedWait = int64(10 * time.Millisecond / time.Microsecond)
)

// fallBack answers checks that have a Fault as their rules' OnError says, all or
// nothing.
func (g *Guard) fallBack(checks []store.Check) error {
	var local []store.Check
	refused := false
	for i := range checks {
		switch c := &checks[i]; {
		case c.Rule.OnError == store.Local:
			local = append(local, *c)
		case c.Rule.OnError == store.Refuse && !c.Hit.Shadow:
			c.Verdict, refused = algo.Verdict{Wait: outageWait}, true
		default:
			c.Verdict = algo.Verdict{Allowed: true}
		}
	}
	if local == nil {
		return nil
	}

	for i := range local {
		local[i].Hit.Look = local[i].Hit.Look || refused
	}
	err := g.local.Decide(g.closing, local)
	for i := range checks {
		if c := &checks[i]; c.Rule.OnError == store.Local {
			c.Verdict, local = local[0].Verdict, local[1:]
		}
	}
	return err
}
