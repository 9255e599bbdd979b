package httplimit

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/gate"
	"github.com/stint/stint/internal/rules"
)

// Rules is a *policy.Policy. It has a name here so that programs without a
// policy file compile no parser for one.
type Rules = rules.Policy

// Policy returns middleware that enforces a policy, keeping count in store.
// Wrap it round a whole mux: a rule keyed [ip, route] then gives each of the
// mux's patterns its own count for each client.
func Policy(store stint.Store, policy Rules, opts ...PolicyOption) (func(http.Handler) http.Handler, error) {
	if store == nil || policy == nil || reflect.ValueOf(policy).IsZero() || rules.SpecOf(policy) == nil {
		return nil, errors.New("httplimit: Policy needs a store and a loaded policy")
	}
	set, err := rules.Compile(rules.SpecOf(policy), store)
	if err != nil {
		return nil, err
	}
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	return gate.New(set, c.gate).Wrap, nil
}
