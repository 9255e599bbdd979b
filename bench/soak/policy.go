package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// What the traffic and the judge know of the policy.
const (
	copies       = 5 // of sprayedRules, so that few requests make many keys
	keysPerVisit = 2 + 6*copies
	visitLimit   = 5 // of client and account
	visitPeriod  = 24 * time.Hour
)

// races gives the limit of each rule on /race/NAME.
var races = map[string]int{"log": 20, "slots": 70, "fixed": 20, "bucket": 20, "calendar": 20, "concurrent": 20, "counted": 20}

const policyText = `
trusted_proxies: [127.0.0.1]
rules:
  - {name: client, match: {path: /shop/*}, key: ip, limit: 5/24h, lockout: 30d}
  - {name: account, match: {path: /shop/*}, key: header.X-Account, limit: 5/24h, algorithm: fixed}
  - {name: login, match: {path: /login}, key: body.email, limit: 5/2s, count: {status: 401}, lockout: [1s, 2s]}
  - {name: search, match: {path: /search}, key: ip, limit: 10/1s, on_store_error: allow}
  - {name: export, match: {path: /export}, key: ip, limit: 2, algorithm: concurrent, on_store_error: refuse}

  - {name: race-log, match: {path: /race/log}, key: ip, limit: 20/hour}
  - {name: race-slots, match: {path: /race/slots}, key: ip, limit: 70/hour}
  - {name: race-fixed, match: {path: /race/fixed}, key: ip, limit: 20/hour, algorithm: fixed}
  - {name: race-bucket, match: {path: /race/bucket}, key: ip, limit: 20/day, algorithm: bucket}
  - {name: race-calendar, match: {path: /race/calendar}, key: ip, limit: 20/year, algorithm: calendar}
  - {name: race-concurrent, match: {path: /race/concurrent}, key: ip, limit: 20, algorithm: concurrent}
  - {name: race-counted, match: {path: /race/counted}, key: ip, limit: 20/hour, count: {status: 200}}
`

// sprayedRules takes a copy and an edition. Each edition renames one rule, and gives another a new N.
const sprayedRules = `
  - {name: session-%[1]d, match: {path: /shop/*}, key: cookie.sid, limit: 10/30d, algorithm: bucket}
  - {name: page-%[1]d, match: {path: /shop/*}, key: path, limit: 10%[2]d/hour}
  - {name: quota-%[1]d, match: {path: /shop/*}, key: [ip, query.item], limit: 100/month, algorithm: calendar}
  - {name: spread-%[1]d, match: {path: /shop/*}, key: cookie.sid, distinct: query.item, limit: 3/hour}
  - {name: trial-%[1]d, match: {path: /shop/*}, key: query.item, limit: 1/hour, mode: shadow}
  - {name: brief-%[1]d-%[2]d, match: {path: /shop/*}, key: [ip, path], limit: 100/1s}
`

// A policyFile is the path that all the proxies watch.
type policyFile string

// write puts an edition in place. Every fifth is broken.
func (f policyFile) write(edition int) error {
	text := []byte(policyText)
	for i := range copies {
		text = fmt.Appendf(text, sprayedRules, i, edition)
	}
	if edition%5 == 4 {
		text = append(text, "  - {name: unfinished"...)
	}
	draft := string(f) + ".new"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, string(f))
}

func (f policyFile) keepEditing(ctx context.Context) error {
	for edition := 1; pause(ctx, time.Second) == nil; edition++ {
		if err := f.write(edition); err != nil {
			return err
		}
	}
	return ctx.Err()
}
