package rules

import (
	"context"
	"fmt"

	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/store"
)

// A Set is a Spec bound to a store. It never changes, and is safe for
// concurrent use.
type Set struct {
	spec   *Spec
	access access
	rules  []*boundRule
	byName map[string]*boundRule
	index  *index

	needsRoute bool
	watcher    Watcher
}

// Compile binds spec to s. What is spent lives in the store, so a Set compiled
// from an edited Spec carries on where the old one stands.
func Compile(spec *Spec, s store.Store) (*Set, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	set := &Set{
		spec:   spec,
		access: newAccess(spec.Allow, spec.Deny),
		byName: make(map[string]*boundRule, len(spec.Rules)),
	}
	for i := range spec.Rules {
		rule, err := bind(&spec.Rules[i], s)
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", spec.Rules[i].Name, err)
		}
		set.rules = append(set.rules, rule)
		set.byName[rule.Name] = rule
		set.needsRoute = set.needsRoute || rule.needsRoute()
	}
	set.index = newIndex(set.rules, func(r *boundRule) bool { return !r.Manual })
	return set, nil
}

// Spec returns what s was compiled from.
func (s *Set) Spec() *Spec { return s.spec }

// Judge decides every rule that covers r, all or nothing. The caller frees the
// Judgement. An error is a cancelled context, or a check that a rule's Code
// left invalid.
func (s *Set) Judge(ctx context.Context, r *request.Request) (*Judgement, error) {
	return s.told(s.judge(ctx, r))
}

func (s *Set) judge(ctx context.Context, r *request.Request) (*Judgement, error) {
	j := judgements.Get().(*Judgement)
	if j.Result = s.access.of(r); j.Result != Allowed {
		return j, nil
	}
	j.found = s.index.find(r, j.found)
	for _, i := range j.found {
		rule := s.rules[i]
		j.matched = matched{request: r, caseSensitive: rule.Match.CaseSensitive}
		if !rule.always {
			fit, covered := rule.match.covers(r)
			if !covered || rule.except.excepts(r) {
				continue
			}
			j.matched.fit = fit
		}
		if rule.Code.excepts(r.HTTP()) {
			continue
		}
		if err := j.take(rule, &j.matched, ownCost); err != nil {
			j.Free()
			return nil, err
		}
		if j.Result != Allowed {
			j.forget()
			return j, nil
		}
	}
	return j.decide(ctx)
}
