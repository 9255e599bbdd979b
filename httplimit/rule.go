package httplimit

import (
	"errors"
	"net/http"
	"strings"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// A rule is a policy's rule as Go says it: a limiter, and functions in place
// of the file's descriptions.
type rule struct {
	limiter *engine.Limiter
	named   rules.Rule // what a refusal points to

	key, distinct  Key
	onMissing      Missing
	except         func(*http.Request) bool
	cost           func(*http.Request) int64
	override       func(*http.Request, stint.Check) stint.Check
	count, resetOn Outcome
}

func newRule(limiter *stint.Limiter, key Key) *rule {
	if limiter == nil {
		panic("httplimit: the limiter is nil; check the error from stint.New")
	}
	l := (*engine.Limiter)(limiter)
	return &rule{limiter: l, named: rules.Rule{Name: l.Rule().Name}, key: key}
}

func (r *rule) validate() error {
	switch kind := r.limiter.Rule().Limit.Kind; {
	case r.onMissing > Refuse:
		return errors.New("OnMissing takes UseIP, Skip or Refuse")
	case kind == algo.Concurrent && (r.count != nil || r.resetOn != nil):
		return errors.New("a concurrent limit frees its slot whatever the outcome; remove Count and ResetOn")
	case r.limiter.Rule().Counted && r.count == nil:
		return errors.New("say which responses are failures, with httplimit.Count")
	case kind == algo.Distinct && r.distinct.parts == nil:
		return errors.New("say where its values come from, with httplimit.Distinct")
	case kind != algo.Distinct && r.distinct.parts != nil:
		return errors.New("it does not count distinct values; make it with stint.Distinct")
	}
	return nil
}

func (r *rule) readsRoute() bool { return r.key.readsRoute() || r.distinct.readsRoute() }

// check returns r's check of a request, or the part that cannot be read and why.
func (r *rule) check(view *request.Request) (engine.Check, *part, error) {
	key, bad, err := r.read(r.key, view)
	if err != nil {
		return engine.Check{}, bad, err
	}
	check := r.limiter.For(key)
	if r.distinct.parts != nil {
		value, bad, err := r.read(r.distinct, view)
		if err != nil {
			return engine.Check{}, bad, err
		}
		check = check.WithValue(value)
	}
	if r.cost != nil {
		check = check.WithCost(min(max(r.cost(view.HTTP()), 1), algo.MaxN+1))
	}
	if r.override != nil {
		check = engine.Check(r.override(view.HTTP(), stint.Check(check)))
	}
	if r.count != nil {
		check = check.Counted()
	}
	return check, nil, nil
}

// mark starts the address that stands in for a missing part. It is doubled at
// the start of a real value, so that no value can pose as an address.
const mark = "\x00"

func (r *rule) read(key Key, view *request.Request) (string, *part, error) {
	values := make([]string, 0, 4)
	for i := range key.parts {
		value, err := key.parts[i].lookup(view)
		switch {
		case err == nil:
			if strings.HasPrefix(value, mark) {
				value = mark + value
			}
		case r.onMissing == UseIP && errors.Is(err, request.ErrMissing):
			value = mark + "@" + view.IP()
		default:
			return "", &key.parts[i], err
		}
		values = append(values, value)
	}
	return engine.Key(values...), nil, nil
}

// outcome says what a response means for a hit on r, if anything.
func (r *rule) outcome(status int, header http.Header) (engine.Outcome, bool) {
	switch {
	case r.count != nil && r.count(status, header):
		return engine.Failure, true
	case r.resetOn != nil && r.resetOn(status, header):
		return engine.Cleared, true
	}
	return engine.Success, r.count != nil
}
