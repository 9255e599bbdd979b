// Package httplimit limits net/http handlers.
//
// [Limit] puts a limiter on one handler, like an annotation:
//
//	mux.Handle("POST /draw", httplimit.Limit(gun, httplimit.ByIP)(draw))
//
// [Policy] wraps a whole mux in a policy file. Either way a refused request
// gets 429, Retry-After and a problem document, and responses tell of the
// tightest limit in X-RateLimit headers. Responses are never buffered.
package httplimit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/clientip"
	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/gate"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// Limit returns middleware that spends from limiter, under key, for each
// request. The count belongs to the limiter: one limiter round two handlers is
// one counter, unless the key includes [ByRoute].
//
// Like [http.Handle], Limit and the keys panic at once on a mistake in wiring,
// such as a nil limiter. No request can make them panic.
func Limit(limiter *stint.Limiter, key Key, opts ...Option) func(http.Handler) http.Handler {
	c := &config{rules: []*rule{newRule(limiter, key)}}
	for _, opt := range opts {
		opt.apply(c)
	}
	must(c.finish())
	return c.wrap
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("httplimit: %w", err))
	}
}

// config is what the options say.
type config struct {
	rules     []*rule
	clients   clientip.Config
	spec      rules.Spec // the settings of a policy, without its rules
	lists     *rules.Set // spec's allow and deny lists; nil if it has none
	route     gate.RouteFunc
	onRefusal gate.RefusalFunc
}

// finish validates c and works out what follows from it.
func (c *config) finish() (err error) {
	var trial engine.Decision // never decided: adding to it shows whether the limiters go together
	for _, r := range c.rules {
		if err := r.validate(); err != nil {
			return fmt.Errorf("rule %q: %w", r.named.Name, err)
		}
		if err := trial.Add(r.limiter.For("")); err != nil {
			return err
		}
	}
	if c.spec.Reading.MaxBody < 0 {
		return errors.New("MaxBody cannot be negative")
	}
	if c.spec.Headers > rules.NoHeaders {
		return errors.New("the dialect must be Legacy, Draft10 or NoHeaders")
	}
	if c.spec.Reading.Clients, err = clientip.New(c.clients); err != nil {
		return err
	}
	if len(c.spec.Allow)+len(c.spec.Deny) > 0 {
		c.lists, err = rules.Compile(&c.spec, nil)
	}
	return err
}

func (c *config) wrap(next http.Handler) http.Handler {
	responder := gate.Responder{Dialect: c.spec.Headers, OnRefusal: c.onRefusal}
	var route gate.RouteFunc
	if slices.ContainsFunc(c.rules, (*rule).readsRoute) {
		route = c.route.Or(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		view := request.FromHTTP(&c.spec.Reading, r)
		if route != nil {
			view.SetRoute(route(r))
		}
		j := newJudgement()
		err := c.judge(r.Context(), j, view)
		view.Release()
		if err != nil {
			gate.Fail(w, r, err)
		} else {
			responder.Respond(w, r, next, &j.Judgement, j)
		}
		j.free()
	})
}

// judge decides every limiter for one request, all or nothing.
func (c *config) judge(ctx context.Context, j *judgement, view *request.Request) error {
	if c.lists != nil {
		listed, err := c.lists.Judge(ctx, view)
		if err != nil {
			return err
		}
		j.Result = listed.Result
		listed.Free()
	}
	for _, r := range c.rules {
		if j.Result != rules.Allowed {
			break
		}
		if err := j.apply(r, view); err != nil {
			return err
		}
	}
	return j.decide(ctx)
}
