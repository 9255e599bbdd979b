// Package replay runs a policy over an access log: the real engine, on the log's
// clock. What it tallies grows with the number of callers, and with nothing else.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/stint/stint/internal/accesslog"
	"github.com/stint/stint/internal/clientip"
	"github.com/stint/stint/internal/memory"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// Config says what to replay. Its policies are read from files or flags, and so
// say how to find a client.
type Config struct {
	Policy  *rules.Spec
	Old     *rules.Spec // to compare with; may be nil
	MaxKeys int         // for the store, and for each rule's figures on callers; 0 is the store's default
}

// Run judges every request of log.
func Run(ctx context.Context, c Config, log *accesslog.Reader) (*Report, error) {
	r, err := newRun(c)
	if err != nil {
		return nil, err
	}
	for {
		e, err := log.Next()
		if errors.Is(err, io.EOF) {
			return r.report(log), nil
		}
		if err == nil {
			err = r.judge(ctx, e)
		}
		if err != nil {
			return nil, err
		}
	}
}

// A run is one pass over a log.
type run struct {
	Report
	current, old *trial
	comparison   Comparison
	resolver     *clientip.Resolver
	headers      columns
	clients      clients
	timeline     timeline
}

func newRun(c Config) (*run, error) {
	most := cmp.Or(c.MaxKeys, memory.DefaultMaxKeys)
	r := &run{resolver: c.Policy.Reading.Clients, clients: clients{newRoster[client](most)}}
	r.WholeSeconds, r.Forwarding.Header = true, r.resolver.Header()
	var err error
	if r.current, err = newTrial(c.Policy, most); err == nil && c.Old != nil {
		r.old, err = newTrial(c.Old, most)
	}
	return r, err
}

func (r *run) judge(ctx context.Context, e *accesslog.Entry) error {
	fields := request.Fields{Method: e.Method, Host: e.Host, Target: e.Target, Peer: e.Peer, Header: r.headers.of(e)}
	var before ruling
	now, err := r.current.judge(ctx, e, &fields)
	if err == nil && r.old != nil {
		before, err = r.old.judge(ctx, e, &fields)
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", e.Log.Name, e.Line, err)
	}

	if r.Requests++; r.Requests == 1 {
		r.First = e.Time
	}
	r.Last, r.WholeSeconds = e.Time, r.WholeSeconds && e.Time.Nanosecond() == 0
	r.timeline.add(e.Time, now, before)
	r.clients.add(now, before)
	r.comparison.NewlyRefused.Requests += one(now.refused && !before.refused)
	r.comparison.NewlyAllowed.Requests += one(before.refused && !now.refused)
	r.checkForwarding(e, fields.Header)
	return nil
}

// checkForwarding notes a request that may be keyed on a proxy, not its client.
func (r *run) checkForwarding(e *accesslog.Entry, header http.Header) {
	f := &r.Forwarding
	peer, _ := clientip.ParseAddr(e.Peer)
	switch trusted := r.resolver.Trusts(peer); {
	case trusted && !e.Log.Supply.Request.Has(f.Header):
		f.Unlogged.add(peer)
	case !trusted && e.ForwardedFor != "", !trusted && len(header[f.Header]) > 0:
		f.Untrusted.add(peer)
	}
}

func (r *run) report(log *accesslog.Reader) *Report {
	report := r.Report
	for _, l := range log.Logs() {
		report.Logs = append(report.Logs, Log{l.Name, l.Format})
	}
	report.Skipped, report.SkippedLines = linesOf(log.Skipped())
	report.Late, report.LateLines = linesOf(log.Late())
	report.Effect, report.Timeline = r.current.report(r.Requests), r.timeline.report()
	if r.old != nil {
		report.Comparison = new(r.comparison)
		report.Comparison.Old = r.old.report(r.Requests)
	}
	r.clients.report(&report)
	return &report
}

func linesOf(t accesslog.Tally) (count int64, first []Line) {
	first = make([]Line, len(t.First))
	for i, note := range t.First {
		first[i] = Line(note)
	}
	return int64(t.Count), first
}
