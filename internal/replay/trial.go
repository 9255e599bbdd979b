package replay

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/stint/stint/internal/accesslog"
	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
	"github.com/stint/stint/memstore"
)

// A trial is one policy on a store of its own.
type trial struct {
	Effect
	now     time.Time
	store   *memstore.Store
	set     *rules.Set
	views   []*view
	tallies map[*rules.Rule]*tally
	flights flights
}

// A view is the part of a policy that one log can be judged by. All views of a
// policy share their counts.
type view struct {
	log      *accesslog.Log
	set      *rules.Set
	skipped  []rules.Skipped
	requests int64
}

// A ruling is what became of one request. The zero value allows it.
type ruling struct {
	client        string
	refused       bool
	rule          string // the first to refuse; empty for the deny list
	shadowRefused bool
}

func newTrial(policy *rules.Spec, maxKeys int) (*trial, error) {
	t := &trial{tallies: map[*rules.Rule]*tally{}}
	t.store = memstore.New(
		memstore.Clock(func() time.Time { return t.now }),
		memstore.MaxKeys(maxKeys),
		memstore.Logger(slog.New(slog.DiscardHandler)), // the report tells of dropped keys
	)
	spec := *policy
	spec.Rules = slices.Clone(spec.Rules)
	for i := range spec.Rules {
		rule := &spec.Rules[i]
		if rule.Limit.Kind == algo.Concurrent {
			rule.Limit.Period = algo.MaxPeriod // live, a lease is renewed for as long as its request runs
		}
		t.tallies[rule] = &tally{rule: rule, callers: newRoster[caller](maxKeys)}
	}
	var err error
	t.set, err = rules.Compile(&spec, t.store)
	return t, err
}

func (t *trial) viewOf(log *accesslog.Log) *view {
	for _, v := range t.views {
		if v.log == log {
			return v
		}
	}
	v := &view{log: log}
	v.set, v.skipped = t.set.Without(blindTo(log.Supply))
	t.views = slices.Insert(t.views, 0, v) // rotated logs take turns, so the latest is the likeliest
	return v
}

func (t *trial) judge(ctx context.Context, e *accesslog.Entry, f *request.Fields) (ruling, error) {
	t.now = e.Time
	if err := t.flights.land(ctx, e.Time); err != nil {
		return ruling{}, err
	}
	v := t.viewOf(e.Log)
	v.requests++
	r := request.FromFields(&t.set.Spec().Reading, *f)
	defer r.Release()
	j, err := v.set.Judge(ctx, r)
	if err != nil {
		return ruling{}, err
	}
	if answered(e) {
		if err := j.Report(ctx, e.Status, e.ResponseHeader); err != nil {
			return ruling{}, err
		}
	}

	result := ruling{client: r.IP(), refused: !j.Result.Passes()}
	if j.Rule != nil {
		result.rule = j.Rule.Name
	}
	t.count(j, r)
	running := flight{end: e.Time.Add(e.Duration), judgement: j}
	for i := range j.Decision.Checks {
		rule := j.RuleOf(i)
		h := hit{now: e.Time.UnixMicro(), request: r, check: &j.Decision.Checks[i], key: j.KeyOf(i)}
		if outcome, settled := rule.Outcome(e.Status, e.ResponseHeader); settled && answered(e) {
			h.outcome = outcome
		}
		c := t.tallies[rule].add(&h)
		if rule.Limit.Kind == algo.Concurrent {
			running.slots = append(running.slots, slot{c, h.check.Hit.Cost})
		}
		result.shadowRefused = result.shadowRefused || !result.refused && !h.check.Verdict.Allowed
	}
	t.flights.start(running)
	return result, nil
}

// answered reports whether the client waited for its response. One that hung up
// has no outcome, and so earns no refund.
func answered(e *accesslog.Entry) bool {
	const hungUp = 499 // in the logs of nginx, Caddy and Traefik
	return e.Status != 0 && e.Status != hungUp
}

func (t *trial) count(j *rules.Judgement, r *request.Request) {
	switch j.Result {
	case rules.Allowed:
	case rules.Exempt:
		t.Exempt++
	case rules.Refused, rules.Unavailable:
		t.Limited++
	case rules.Denied:
		t.Denied++
	default:
		t.Invalid++
		t.tallies[j.Rule].addInvalid(r)
	}
}

func (t *trial) report(requests int64) Effect {
	e := t.Effect
	e.Refused = e.Limited + e.Denied + e.Invalid
	e.Allowed, e.DroppedKeys = requests-e.Refused, t.store.Stats().Dropped
	e.Rules, e.ShadowRules, e.NotJudged = []Rule{}, []Rule{}, []Unjudged{}

	for _, v := range slices.Backward(t.views) {
		for _, s := range v.skipped {
			t.tallies[s.Rule].leaveOut(v.requests, reasonFor(s))
		}
	}
	all := t.set.Spec().Rules
	for i := range all {
		tally := t.tallies[&all[i]]
		if all[i].Manual {
			tally.leaveOut(requests, manual)
		}
		e.NotJudged = append(e.NotJudged, tally.unjudged...)
		e.Crowded = e.Crowded || tally.callers.full
		switch {
		case tally.unseen == requests:
		case all[i].Shadow:
			e.ShadowRules = append(e.ShadowRules, tally.report())
		default:
			e.Rules = append(e.Rules, tally.report())
		}
	}
	return e
}
