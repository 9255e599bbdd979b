package replayreport

import (
	"fmt"

	"github.com/stint/stint/internal/notation"
	"github.com/stint/stint/internal/policyfile"
	"github.com/stint/stint/internal/replay"
	"github.com/stint/stint/internal/words"
)

// shown is how many callers and paths are listed for a rule. JSON has more.
const shown = 5

// A group is the enforcing rules, or the shadow ones.
type group struct {
	Title, Hint, Class string

	Overview table
	Rules    []rule
}

type rule struct {
	Name, Terms, Summary, Unit string

	Peaks          []figure // none if it had no caller
	Chart          peakChart
	Callers, Paths table
}

func groupsOf(e *replay.Effect) (groups []group) {
	if len(e.Rules) > 0 {
		g := group{Title: "Rules", Hint: "one request may be refused by several"}
		groups = append(groups, g.with(e.Rules, "Refused"))
	}
	if len(e.ShadowRules) > 0 {
		g := group{Title: "Shadow rules", Hint: "what they would refuse is not in the totals", Class: "shadowed"}
		groups = append(groups, g.with(e.ShadowRules, "Would refuse"))
	}
	return groups
}

func (g group) with(rules []replay.Rule, refused string) group {
	g.Overview.Heads = []head{
		{"Rule", word}, {"Limit", prose}, {"Matched", extra}, {refused, numeric}, {"Callers", numeric},
		{"Lock-outs", extra}, {"Median peak", extra}, {"p99", extra}, {"Max", extra},
	}
	for i := range rules {
		r := &rules[i]
		g.Overview.add(r.Name, notation.FormatLimit(r.Spec.Limit), words.Number(r.Matched), words.Number(r.Refused), words.Number(r.CallersRefused)+" of "+words.Number(r.Callers),
			words.Number(r.Lockouts), words.Number(r.Peaks.Median), words.Number(r.Peaks.P99), words.Number(r.Peaks.Max))
		g.Rules = append(g.Rules, ruleOf(r, refused))
	}
	return g
}

func ruleOf(r *replay.Rule, refused string) rule {
	out := rule{
		Name:    policyfile.Printable(r.Name),
		Terms:   policyfile.Printable(termsOf(r.Spec)),
		Summary: summaryOf(r, refused),
		Unit:    policyfile.Printable(unitOf(r.Spec)),
		Callers: table{Heads: []head{{"Most refused callers", logged}, {"Refused", numeric}, {"Matched", extra}, {"Peak", numeric}}},
		Paths:   table{Heads: []head{{"Most refused paths", logged}, {"Refused", numeric}}},
	}
	if r.Callers > 0 {
		out.Chart = ofPeaks(r.Peaks)
		out.Peaks = []figure{
			{Name: "Median peak", Value: words.Number(r.Peaks.Median)},
			{Name: "99th percentile", Value: words.Number(r.Peaks.P99)},
			{Name: "Maximum", Value: words.Number(r.Peaks.Max), Detail: policyfile.Printable(r.Peaks.MaxCaller)},
		}
	}
	if r.Lockouts > 0 {
		out.Callers.Heads = append(out.Callers.Heads, head{"Lock-outs", numeric})
	}
	for _, c := range r.TopCallers[:min(len(r.TopCallers), shown)] {
		cells := []string{c.Key, words.Number(c.Refused), words.Number(c.Matched), words.Number(c.Peak), words.Number(c.Lockouts)}
		out.Callers.add(cells[:len(out.Callers.Heads)]...)
	}
	if r.PathsRough {
		out.Paths.Heads[1].Name = "At least"
	}
	for _, p := range r.TopPaths[:min(len(r.TopPaths), shown)] {
		out.Paths.add(p.Path, words.Number(p.Refused))
	}
	return out
}

func summaryOf(r *replay.Rule, refused string) string {
	switch {
	case r.Matched == 0:
		return "Matched no request."
	case r.Refused == 0:
		return fmt.Sprintf("%s none of %s from %s.", refused, words.Plural(r.Matched, "request"), words.Plural(r.Callers, "caller"))
	}
	text := fmt.Sprintf("%s %s of %s (%s), from %s of %s", refused, words.Number(r.Refused), words.Plural(r.Matched, "request"),
		percentage(r.Refused, r.Matched), words.Number(r.CallersRefused), words.Plural(r.Callers, "caller"))
	if r.Lockouts > 0 {
		text += ", with " + words.Plural(r.Lockouts, "lock-out")
	}
	if r.Invalid > 0 {
		text += "; " + words.Number(r.Invalid) + " for a key that was missing or sent twice (400)"
	}
	return text + "."
}
