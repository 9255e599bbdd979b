package httplimit

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// A judgement is the limiters' answer to one request, in the form that a
// policy gives, so that one Responder serves both.
type judgement struct {
	rules.Judgement
	applied []*rule // one for each of Decision.Checks
}

var judgements = sync.Pool{New: func() any { return new(judgement) }}

func newJudgement() *judgement { return judgements.Get().(*judgement) }

func (j *judgement) free() {
	j.forget()
	j.Result, j.Rule, j.Part, j.Reason = rules.Allowed, nil, nil, nil
	judgements.Put(j)
}

func (j *judgement) forget() {
	j.Decision.Clear()
	clear(j.applied)
	j.applied = j.applied[:0]
}

// apply adds r's check to the decision, or turns the request away.
func (j *judgement) apply(r *rule, view *request.Request) error {
	if r.except != nil && r.except(view.HTTP()) {
		return nil
	}
	check, bad, err := r.check(view)
	if err == nil {
		err = j.Decision.Add(check)
		if len(j.Decision.Checks) > len(j.applied) {
			j.applied = append(j.applied, r)
		}
		return err
	}
	if r.limiter.Rule().Shadow || r.onMissing == Skip && errors.Is(err, request.ErrMissing) {
		return nil
	}
	j.forget()
	j.Result, j.Rule, j.Part, j.Reason = rules.Unreadable, &r.named, &bad.Part, err
	return nil
}

func (j *judgement) decide(ctx context.Context) error {
	d := &j.Decision
	if len(d.Checks) == 0 {
		return nil
	}
	if err := d.Decide(ctx); err != nil || d.Allowed {
		return err
	}
	j.Result = rules.Refused
	if d.Unavailable {
		j.Result = rules.Unavailable
	}
	refusal := d.FirstRefusal()
	for i := range d.Checks {
		if &d.Checks[i] == refusal {
			j.Rule = &j.applied[i].named
		}
	}
	return nil
}

// AwaitsOutcome and Outcome make j a gate.Awaiting.
func (j *judgement) AwaitsOutcome() bool {
	return slices.ContainsFunc(j.applied, func(r *rule) bool { return r.count != nil || r.resetOn != nil })
}

func (j *judgement) Outcome(check, status int, header http.Header) (engine.Outcome, bool) {
	return j.applied[check].outcome(status, header)
}
