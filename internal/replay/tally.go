package replay

import (
	"slices"

	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
	"github.com/stint/stint/internal/store"
)

// A tally keeps the figures of one rule.
type tally struct {
	Rule
	rule    *rules.Rule
	callers roster[caller]
	gauge   gauge
	paths   pathCounts

	highest      *caller
	highestLabel string
	unjudged     []Unjudged
	unseen       int64 // the sum of their requests
}

type caller struct {
	demand
	matched, refused, lockouts int64
	over                       bool
	label                      string // only once refused
}

// A hit is one rule's part in a judgement whose outcome has been reported.
type hit struct {
	now     int64
	request *request.Request
	check   *store.Check
	key     []rules.Value
	outcome engine.Outcome
}

// add returns the caller of h, or nil if there are too many to follow.
func (t *tally) add(h *hit) *caller {
	verdict := &h.check.Verdict
	t.Matched++
	if slices.ContainsFunc(h.key, func(v rules.Value) bool { return v.Fallback }) {
		t.ByAddress++
	}
	if !verdict.Allowed {
		t.refuse(h.request)
	}
	if verdict.LockStarted {
		t.Lockouts++
	}

	c := t.callers.of(h.check.Key)
	if c == nil {
		return nil
	}
	c.matched++
	if verdict.LockStarted {
		c.lockouts++
	}
	if !verdict.Allowed {
		if c.refused++; c.refused == 1 {
			c.label = keyLabel(h.key)
		}
	}
	c.over = t.gauge.add(&c.demand, h.now, h.check, h.outcome) || c.over
	if t.highest == nil || c.peak() > t.highest.peak() {
		t.highest, t.highestLabel = c, keyLabel(h.key)
	}
	return c
}

// addInvalid takes in a request whose key the rule could not read.
func (t *tally) addInvalid(r *request.Request) {
	t.Matched++
	t.Invalid++
	t.refuse(r)
}

func (t *tally) refuse(r *request.Request) {
	t.Refused++
	t.paths.add(r.Path().Normal(t.rule.Match.CaseSensitive))
}

// leaveOut notes that the rule did not judge some requests.
func (t *tally) leaveOut(requests int64, reason string) {
	i := slices.IndexFunc(t.unjudged, func(u Unjudged) bool { return u.Reason == reason })
	if i < 0 {
		i, t.unjudged = len(t.unjudged), append(t.unjudged, Unjudged{Name: t.rule.Name, Reason: reason})
	}
	t.unjudged[i].Requests += requests
	t.unseen += requests
}

func (t *tally) report() Rule {
	r := t.Rule
	r.Name, r.Spec = t.rule.Name, t.rule
	peaks := make([]peak, 0, len(t.callers.byHash))
	var refused []Caller
	for _, c := range t.callers.byHash {
		peaks = append(peaks, peak{c.peak(), c.over})
		if c.refused > 0 {
			refused = append(refused, Caller{c.label, c.matched, c.refused, c.lockouts, c.peak()})
		}
	}
	r.Callers, r.CallersRefused = int64(len(peaks)), int64(len(refused))
	r.Peaks = summarize(peaks, t.rule.Limit.Capacity())
	r.Peaks.MaxCaller = t.highestLabel
	r.TopCallers = foremost(refused, func(c *Caller) (int64, string) { return c.Refused, c.Key })
	r.TopPaths, r.PathsRough = t.paths.top(), t.paths.thinned
	return r
}
