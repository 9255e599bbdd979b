package policytest

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/explain"
	"github.com/stint/stint/internal/notation"
	"github.com/stint/stint/internal/policyfile"
	"github.com/stint/stint/internal/rules"
)

// A Failure is a step that did not go as expected.
type Failure struct {
	policyfile.Problem
	Details []string // the step, and then the state of each rule that judged it
}

func (f *Failure) Error() string {
	return f.Problem.Error() + "\n    " + strings.Join(f.Details, "\n    ")
}

// failure describes repeat n of step i.
func (r *run) failure(i, n int, problem string, j *rules.Judgement) *Failure {
	step := &r.test.Steps[i]
	where := fmt.Sprintf("step %d", i+1)
	if step.Repeat > 1 {
		where += fmt.Sprintf(", repeat %d of %d", n, step.Repeat)
	}
	details := append([]string{fmt.Sprintf("%s: %s, at %s (%s after the start)",
		where, action(step, n), r.now.Format(time.RFC3339Nano), notation.FormatDuration(r.now.Sub(r.test.Start)))}, states(j)...)
	for i, line := range details {
		details[i] = policyfile.Printable(line)
	}
	message := policyfile.Printable(fmt.Sprintf("test %.200q failed: %s", r.test.Name, problem))
	return &Failure{policyfile.Problem{Position: step.Position, Message: message}, details}
}

func action(step *policyfile.Step, n int) string {
	if step.Check != nil {
		return "check " + step.Check.Rule
	}
	return policyfile.Numbered(fmt.Sprintf("%s %s from %s", step.Request.Method, explain.Target(step.Request.Target), step.Request.Peer), n)
}

func states(j *rules.Judgement) []string {
	switch {
	case j.Result == rules.Exempt:
		return []string{"the client is on the allow list"}
	case j.Result == rules.Denied:
		return []string{"the client is on the deny list"}
	case j.Part != nil:
		return []string{fmt.Sprintf("%s: %s %v", j.Rule.Name, j.Part, j.Reason)}
	case len(j.Decision.Checks) == 0:
		return []string{"no rule applied; stint explain says why"}
	}
	lines := make([]string, len(j.Decision.Checks))
	for i := range lines {
		lines[i] = state(j, i)
	}
	return lines
}

func state(j *rules.Judgement, i int) string {
	c, rule := &j.Decision.Checks[i], j.RuleOf(i)
	limit := rule.Limit
	limit.N, limit.Burst = c.Hit.N, c.Hit.Capacity
	text := rule.Name + " (" + notation.FormatLimit(limit)
	if rule.Shadow {
		text += ", shadow"
	}
	text += ")"
	for _, v := range j.KeyOf(i) {
		text += fmt.Sprintf(" %s=%s", v.Part, explain.Value(v))
		if v.Fallback {
			text += " (missing, so the address)"
		}
	}
	text += fmt.Sprintf(": %s, %d used, %d remaining", verdictOf(c), c.Verdict.Used, c.Verdict.Remaining)
	if c.Hit.Cost != 1 {
		text += fmt.Sprintf(", cost %d", c.Hit.Cost)
	}
	if c.Verdict.LockLeft > 0 {
		text += ", locked out for " + waitText(algo.Duration(c.Verdict.LockLeft))
	}
	if !c.Verdict.Allowed {
		text += ", retry_after " + waitText(algo.Duration(c.Verdict.Wait))
	}
	return text
}
