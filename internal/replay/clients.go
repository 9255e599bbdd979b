package replay

import "github.com/stint/stint/internal/rules"

// clients follows each client address through the policy and the older one.
type clients struct {
	roster[client]
	found []*client
}

type client struct {
	address                    string // only once its lot has changed
	requests                   int64
	refused, refusedBefore     bool
	newlyRefused, newlyAllowed change
}

type change struct {
	requests int64
	rule     string
}

func (c *change) add(rule *rules.Rule) {
	if c.requests++; c.requests == 1 && rule != nil {
		c.rule = rule.Name
	}
}

// count counts each ruling for its client, and returns those clients, or nil
// where there are too many to follow. The result is valid until the next call.
func (cs *clients) count(rulings []ruling) []*client {
	cs.found = cs.found[:0]
	for i := range rulings {
		cs.found = append(cs.found, cs.of(rulings[i].client))
	}
	for _, c := range cs.found {
		if c != nil {
			c.requests++
		}
	}
	return cs.found
}

func (c *client) compare(now, before *ruling) {
	c.refused, c.refusedBefore = c.refused || now.refused(), c.refusedBefore || before.refused()
	switch {
	case now.refused() == before.refused():
		return
	case now.refused():
		c.newlyRefused.add(now.rule)
	default:
		c.newlyAllowed.add(before.rule)
	}
	if c.address == "" {
		c.address = label(now.client)
	}
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func (cs *clients) report(r *Report) {
	r.Clients, r.Crowded = int64(len(cs.byHash)), r.Crowded || cs.full
	var refusedBefore int64
	for _, c := range cs.byHash {
		r.ClientsRefused += one(c.refused)
		refusedBefore += one(c.refusedBefore)
	}
	if c := r.Comparison; c != nil {
		c.Old.Clients, c.Old.ClientsRefused = r.Clients, refusedBefore
		cs.list(&c.NewlyRefused, func(c *client) change { return c.newlyRefused })
		cs.list(&c.NewlyAllowed, func(c *client) change { return c.newlyAllowed })
	}
}

func (cs *clients) list(into *Change, changeOf func(*client) change) {
	var changed []Client
	for _, c := range cs.byHash {
		if ch := changeOf(c); ch.requests > 0 {
			changed = append(changed, Client{c.address, c.requests, ch.requests, ch.rule})
		}
	}
	into.Clients = int64(len(changed))
	into.TopClients = foremost(changed, func(c *Client) (int64, string) { return c.Changed, c.Address })
}
