package rules

import (
	"errors"
	"fmt"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/engine"
)

// CompileLimiters is [Compile] for rules that are all from [FromLimiter]. Its
// errors speak of the options of pkg, the package that gathered them.
func CompileLimiters(pkg string, spec *Spec) (*Set, error) {
	var trial engine.Decision // never decided: adding to it shows whether the limiters go together
	for i := range spec.Rules {
		r := &spec.Rules[i]
		if err := r.validateOptions(pkg); err != nil {
			return nil, fmt.Errorf("rule %q: %w", r.Name, err)
		}
		if err := trial.Add(r.Code.limiter.For("")); err != nil {
			return nil, err
		}
	}
	return Compile(spec, nil) // the limiters have their store
}

func (r *Rule) validateOptions(pkg string) error {
	switch {
	case r.OnMissing > MissingRefuse:
		return errors.New("OnMissing takes UseIP, Skip or Refuse")
	case r.Limit.Kind == algo.Concurrent && (!r.Count.IsZero() || !r.ResetOn.IsZero()):
		return errors.New("a concurrent limit frees its slot whatever the outcome; remove Count and ResetOn")
	case r.Code.limiter.Rule().Counted && r.Count.IsZero():
		return fmt.Errorf("say which responses are failures, with %s.Count", pkg)
	case r.Limit.Kind == algo.Distinct && r.Distinct == nil:
		return fmt.Errorf("say where its values come from, with %s.Distinct", pkg)
	case r.Limit.Kind != algo.Distinct && r.Distinct != nil:
		return errors.New("it does not count distinct values; make it with stint.Distinct")
	}
	return nil
}
