package fields

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting of objects and arrays in a JSON body.
const MaxDepth = 256

const jsonSpace = " \t\r\n"

// addJSON records each occurrence of a dotted name, in which a number indexes
// an array. It reads one value and ignores what follows, as [json.Decoder]
// does. Text that does not start like an object or array holds no fields.
func (v *Value) addJSON(text, name string) error {
	if isWideJSON(text) {
		return ErrUnreadable
	}
	s := scanner{rest: strings.TrimLeft(strings.TrimPrefix(text, "\uFEFF"), jsonSpace), found: v}
	if !strings.HasPrefix(s.rest, "{") && !strings.HasPrefix(s.rest, "[") {
		return nil
	}
	return s.value(name, true, 0)
}

// isWideJSON spots an object in UTF-16 or UTF-32, which JSON does not allow
// but some backends read.
func isWideJSON(text string) bool {
	const padding = "\x00\uFFFD" + jsonSpace // U+FFFD trims bytes that are not UTF-8, as a wide BOM's are
	rest, opens := strings.CutPrefix(strings.TrimLeft(text, padding), "{\x00")
	return opens && strings.HasPrefix(strings.TrimLeft(rest, padding), "\"\x00")
}

// A scanner walks JSON once. Libraries report only one of two equal keys.
type scanner struct {
	rest  string
	found *Value
}

// value reads one value. If wanted, it lies on the way to the field, and path
// is what remains of the way.
func (s *scanner) value(path string, wanted bool, depth int) error {
	arrived := wanted && path == ""
	if isObject := s.take('{'); isObject || s.take('[') {
		if arrived {
			s.found.Add("")
		}
		return s.members(isObject, path, wanted && !arrived, depth+1)
	}
	token := s.token()
	if token == "" {
		return ErrMalformed
	}
	if arrived {
		s.found.Add(Scalar(token))
	}
	return nil
}

// members reads an object or array from just after its opening bracket.
func (s *scanner) members(isObject bool, path string, wanted bool, depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	closer := byte(']')
	if isObject {
		closer = '}'
	}
	step, below, _ := strings.Cut(path, ".")
	for i := 0; !s.take(closer); i++ {
		onPath := wanted && !isObject && step == strconv.Itoa(i)
		if isObject {
			key := s.token()
			if !strings.HasPrefix(key, `"`) || !s.take(':') {
				return ErrMalformed
			}
			if wanted {
				name := unquote(key)
				if name == "" && key != `""` {
					return ErrMalformed
				}
				onPath = sameName(name, step)
			}
		}
		if err := s.value(below, onPath, depth); err != nil {
			return err
		}
		if !s.take(',') && (s.rest == "" || s.rest[0] != closer) {
			return ErrMalformed
		}
	}
	return nil
}

func (s *scanner) skipSpace() {
	for s.rest != "" && s.rest[0] <= ' ' {
		s.rest = s.rest[1:]
	}
}

// take skips space, then c if it comes next.
func (s *scanner) take(c byte) bool {
	s.skipSpace()
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// token reads a string with its quotes, or a bare word, or else returns "".
// Any word will do, since Python, for one, reads NaN and Infinity.
func (s *scanner) token() string {
	s.skipSpace()
	end := 0
	if strings.HasPrefix(s.rest, `"`) {
		for end = 1; end < len(s.rest) && s.rest[end] != '"'; end++ {
			if s.rest[end] == '\\' {
				end++
			}
		}
		if end++; end > len(s.rest) {
			return ""
		}
	} else {
		for end < len(s.rest) && inWord(s.rest[end]) {
			end++
		}
	}
	token := s.rest[:end]
	s.rest = s.rest[end:]
	return token
}

func inWord(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '-' || c == '+' || c == '.'
}

// unquote returns the text of a string token, or "" if it is not valid.
func unquote(token string) string {
	if !strings.Contains(token, `\`) && utf8.ValidString(token) {
		return token[1 : len(token)-1]
	}
	var text string
	if json.Unmarshal([]byte(token), &text) != nil {
		return ""
	}
	return text
}

// Scalar returns the text of a token, or "" if it has none, as null does.
func Scalar(token string) string {
	switch {
	case token[0] == '"':
		return unquote(token)
	case token == "true", token == "false":
		return token
	}
	return Number(token)
}

// Number returns one spelling for all JSON numbers of equal value, so that
// 42, 42.0 and 4.2e1 are one key. It returns "" if text is no such number.
func Number(text string) string {
	if digits := strings.TrimPrefix(text, "-"); digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == "" {
		return text // exact, even where a float64 is not
	}
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(f) || math.IsInf(f, 0):
		return ""
	case f == 0:
		return "0"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
