// Package fields finds a named field in a query, a cookie header or a body.
//
// Backends disagree on which of two values wins, so a search visits every
// place where one might see the field, and fails if they differ. Each search
// takes time in proportion to its input.
package fields

import (
	"errors"
	"strings"

	"github.com/stint/stint/internal/urlpath"
)

// Each error reads on from the field's name.
var (
	ErrConflict   = errors.New("was sent more than once, with different values")
	ErrFragment   = errors.New("holds a #, which must be written %23")
	ErrMalformed  = errors.New("is in a malformed body")
	ErrUnreadable = errors.New("is in a body that cannot be read")
	ErrTooDeep    = errors.New("is in a body that is nested too deeply")
	ErrTooLarge   = errors.New("is in a body that is too large")
)

// A Value gathers the occurrences of one field. The zero Value has seen none.
type Value struct {
	text  string
	seen  bool
	doubt error // why backends may read different values
}

// Add records an occurrence. Space round it does not count.
func (v *Value) Add(text string) {
	text = strings.TrimSpace(text)
	if v.seen && text != v.text {
		v.doubt = ErrConflict
	}
	v.text, v.seen = text, true
}

// Seen reports whether there was an occurrence, even an empty one.
func (v *Value) Seen() bool { return v.seen }

// Result returns the field's value, "" if it has none, or else ErrConflict
// or ErrFragment.
func (v *Value) Result() (string, error) {
	if v.doubt != nil {
		return "", v.doubt
	}
	return v.text, nil
}

// AddForm records each occurrence of name in a query or URL-encoded form.
// Some backends end a value at ';' or '#', so these separate fields too. Go reads
// on past '#', so a value that ends there is in doubt.
func (v *Value) AddForm(form, name string) {
	for form != "" {
		pair, end := form, ""
		if i := strings.IndexAny(form, "&;#"); i >= 0 {
			pair, end = form[:i], form[i:i+1]
		}
		form = form[len(pair)+len(end):]
		if key, value, _ := strings.Cut(pair, "="); sameFormName(unescapeForm(key), name) {
			if v.Add(unescapeForm(value)); end == "#" {
				v.doubt = ErrFragment
			}
		}
	}
}

func unescapeForm(s string) string { return urlpath.Unescape(strings.ReplaceAll(s, "+", " ")) }

var bracketsToDots = strings.NewReplacer("[]", "", "[", ".", "]", "")

// sameFormName takes user[phone] for user.phone, and phone[] for phone, as
// PHP, Rails and Express do.
func sameFormName(key, name string) bool {
	key = strings.TrimSpace(key)
	return sameName(key, name) || strings.Contains(key, "[") && sameName(strings.TrimPrefix(bracketsToDots.Replace(key), "."), name)
}

// sameName reports whether key is the folded name in any letter case.
func sameName(key, name string) bool {
	return strings.EqualFold(key, name) || len(key) > len(name) && !isASCII(key) && urlpath.Fold(key) == name
}

func isASCII(s string) bool { return !strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) }

// Cookie returns the value of the cookie with exactly this name, without its
// quotes and percent-escapes, which most backends remove.
func Cookie(lines []string, name string) (string, error) {
	var v Value
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			if key, value, _ := strings.Cut(pair, "="); strings.TrimSpace(key) == name {
				v.Add(urlpath.Unescape(strings.Trim(value, " \t\r\n\"")))
			}
		}
	}
	return v.Result()
}
