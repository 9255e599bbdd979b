package replay

import (
	"slices"

	"github.com/stint/stint/internal/rules"
)

// A ledger adds up the findings of one trial.
type ledger struct {
	Effect
	*trial
	tallies map[*rules.Rule]*tally
	warmed  int64 // only keeps the compiler from dropping loads
}

func newLedger(t *trial, maxCallers int) *ledger {
	l := &ledger{trial: t, tallies: map[*rules.Rule]*tally{}}
	all := t.set.Spec().Rules
	for i := range all {
		l.tallies[&all[i]] = &tally{rule: &all[i], callers: newRoster[caller](maxCallers)}
	}
	return l
}

func (l *ledger) add(f *findings) {
	for i := range f.rulings {
		switch r := &f.rulings[i]; r.result {
		case rules.Allowed:
			l.Allowed++
		case rules.Exempt:
			l.Allowed++
			l.Exempt++
		case rules.Refused, rules.Unavailable:
			l.Limited++
		case rules.Denied:
			l.Denied++
		default:
			l.Invalid++
			l.tallies[r.rule].addInvalid(r.path)
		}
	}
	// Finding callers waits on memory. In loops of their own, the waits overlap.
	for i := range f.hits {
		h := &f.hits[i]
		h.tally = l.tallies[h.rule]
		h.caller = h.tally.callers.of(h.key)
	}
	for i := range f.hits {
		if c := f.hits[i].caller; c != nil {
			l.warmed += c.matched + c.warm()
		}
	}
	for i := range f.hits {
		h := &f.hits[i]
		h.tally.add(h)
	}
}

func (l *ledger) report() Effect {
	e := l.Effect
	e.Refused, e.DroppedKeys = e.Limited+e.Denied+e.Invalid, l.store.Stats().Dropped
	e.Rules, e.ShadowRules, e.NotJudged = []Rule{}, []Rule{}, l.unjudged
	all := l.set.Spec().Rules
	for i := range all {
		t := l.tallies[&all[i]]
		e.Crowded = e.Crowded || t.callers.full
		switch {
		case slices.ContainsFunc(l.unjudged, func(u Unjudged) bool { return u.Name == t.rule.Name }):
		case t.rule.Shadow:
			e.ShadowRules = append(e.ShadowRules, t.report())
		default:
			e.Rules = append(e.Rules, t.report())
		}
	}
	return e
}
