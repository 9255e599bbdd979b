package rules

import (
	"net/http"
	"slices"

	"github.com/stint/stint/internal/engine"
)

// Outcome says what a response means for a hit on r, if anything. One that is
// both counted and resets is counted: some apps answer a failure with 200 and
// a header.
func (r *Rule) Outcome(status int, header http.Header) (engine.Outcome, bool) {
	switch {
	case r.Count.Holds(status, header):
		return engine.Failure, true
	case r.ResetOn.Holds(status, header):
		return engine.Cleared, true
	}
	return engine.Success, !r.Count.IsZero()
}

// IsZero reports whether o describes no response.
func (o Outcomes) IsZero() bool { return len(o.Statuses)+len(o.Headers) == 0 && o.Func == nil }

// Holds reports whether o describes a response.
func (o Outcomes) Holds(status int, header http.Header) bool {
	covers := func(s StatusRange) bool { return s.Min <= status && status <= s.Max }
	if len(o.Statuses) > 0 && !slices.ContainsFunc(o.Statuses, covers) {
		return false
	}
	for _, h := range o.Headers {
		if !h.fitsAny(header.Values(h.Name)) {
			return false
		}
	}
	if o.Func != nil {
		return o.Func(status, header)
	}
	return !o.IsZero()
}

func (h HeaderMatch) fits(line string) bool {
	return len(h.Values) == 0 || slices.Contains(h.Values, line)
}

func (h HeaderMatch) fitsAny(lines []string) bool { return slices.ContainsFunc(lines, h.fits) }

func (h HeaderMatch) fitsAll(lines []string) bool {
	for _, line := range lines {
		if !h.fits(line) {
			return false
		}
	}
	return len(lines) > 0
}
