package rules

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/store"
)

// A Result says what becomes of a request.
type Result uint8

// The results. Only Allowed spends anything.
const (
	Allowed     Result = iota // every rule that matched had room, if any did
	Exempt                    // the client is on the allow list
	Refused                   // a rule had no room, or the key is locked out: 429
	Unavailable               // the store failed, and a rule refuses then: 503
	Denied                    // the client is on the deny list: 403
	Missing                   // a rule refuses to go without a part: 400
	Ambiguous                 // a part was sent twice with different values: 400
	Unreadable                // a body that a rule must read is broken or too deep (400), or too slow (408)
	TooLarge                  // a body that a rule must read is over the cap: 413
	Results                   // how many there are
)

// Name returns r as one word, for a label.
func (r Result) Name() string {
	return [Results]string{"allowed", "exempt", "refused", "unavailable", "denied", "missing", "ambiguous", "unreadable", "too_large"}[r]
}

// Passes reports whether the request may go on to its handler.
func (r Result) Passes() bool { return r <= Exempt }

// A Judgement is a policy's answer to one request. It is not safe for
// concurrent use.
type Judgement struct {
	Result Result

	// Rule is the rule that turned the request away: the first to refuse, or the
	// one that could not read Part. It is nil if the request passes or is Denied.
	Rule *Rule

	// Part and Reason are set from Missing on. They read as one sentence, which
	// holds nothing that the client sent: "phone is missing or not valid".
	Part   *Part
	Reason error

	// Named is the index of the check that lacked Part, after JudgeNamed.
	Named int

	// Decision holds one check for each rule that applied, in the policy's order.
	// It is empty unless Result is Allowed, Refused or Unavailable.
	Decision engine.Decision

	watcher Watcher   // of the Set that judged
	applied []applied // one for each of Decision.Checks
	values  []Value   // their keys, end to end
	matched matched   // scratch: the caller, here so that it is not allocated
	found   []int32   // scratch: the rules worth trying
	parts   []string  // scratch: one key, encoded
}

// applied traces a check to its rule and its stretch of Judgement.values.
type applied struct {
	rule       *boundRule
	start, end int
}

// A Value is one part of a key, as people read it.
type Value struct {
	Part     *Part
	Text     string
	Fallback bool // the part was missing, so Text is the client's address
}

var judgements = sync.Pool{New: func() any { return new(Judgement) }}

// Free gives j back for reuse. Nothing got from it may be used afterwards,
// except strings and rules.
func (j *Judgement) Free() {
	j.forget()
	j.Result, j.Rule, j.Part, j.Reason, j.Named = Allowed, nil, nil, nil, 0
	j.matched, j.watcher = matched{}, nil
	clear(j.parts[:cap(j.parts)])
	judgements.Put(j)
}

func (j *Judgement) forget() {
	j.Decision.Clear()
	clear(j.applied)
	clear(j.values)
	j.applied, j.values = j.applied[:0], j.values[:0]
}

// RuleOf returns the rule of Decision.Checks[i].
func (j *Judgement) RuleOf(i int) *Rule { return j.applied[i].rule.Rule }

// KeyOf returns the key of Decision.Checks[i], part by part.
func (j *Judgement) KeyOf(i int) []Value {
	return j.values[j.applied[i].start:j.applied[i].end]
}

// add takes check, whose key is j.values[start:], into the decision.
func (j *Judgement) add(rule *boundRule, check *engine.Check, start int) error {
	err := j.Decision.Add(*check)
	if len(j.Decision.Checks) > len(j.applied) {
		j.applied = append(j.applied, applied{rule, start, len(j.values)})
	} else {
		j.dropValues(start)
	}
	return err
}

func (j *Judgement) dropValues(start int) {
	clear(j.values[start:])
	j.values = j.values[:start]
}

// decide asks the store, and frees j if that fails.
func (j *Judgement) decide(ctx context.Context) (*Judgement, error) {
	if err := j.Decision.Decide(ctx); err != nil {
		j.Free()
		return nil, err
	}
	if j.Decision.Allowed {
		return j, nil
	}
	j.Result = Refused
	if j.Decision.Unavailable {
		j.Result = Unavailable
	}
	j.Rule = j.ruleFor(j.Decision.FirstRefusal())
	return j, nil
}

func (j *Judgement) ruleFor(check *store.Check) *Rule {
	for i := range j.Decision.Checks {
		if &j.Decision.Checks[i] == check {
			return j.RuleOf(i)
		}
	}
	return nil
}

// AwaitsOutcome reports whether Report has anything to do.
func (j *Judgement) AwaitsOutcome() bool {
	for i := range j.applied {
		if j.awaits(i) {
			return true
		}
	}
	return false
}

func (j *Judgement) awaits(i int) bool {
	return j.applied[i].rule.watches && j.Decision.Checks[i].Verdict.Spent
}

// Report settles the rules that count outcomes or reset on them. Call it once,
// and not at all if the client hung up before there was a response.
//
// A cancelled ctx means that the client has hung up since. That earns no refund,
// nor does it dodge a lock-out: a client can close its half of a connection and
// still read the answer.
func (j *Judgement) Report(ctx context.Context, status int, header http.Header) error {
	var failed error
	gone := errors.Is(ctx.Err(), context.Canceled)
	for i := range j.applied {
		if !j.awaits(i) {
			continue
		}
		if outcome, ok := j.RuleOf(i).Outcome(status, header); ok && (outcome == engine.Failure || !gone) {
			failed = errors.Join(failed, j.Decision.Report(ctx, i, outcome))
			j.tellLockOut(i)
		}
	}
	return failed
}
