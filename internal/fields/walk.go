package fields

import "iter"

// Members yields the name and the JSON of each member of an object, or each item
// of an array without a name. The text must be valid, and start with its bracket.
func Members(valid string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		s := scanner{rest: valid[1:]}
		for more := !s.take('}') && !s.take(']'); more; more = s.take(',') {
			var name string
			if valid[0] == '{' {
				name = unquote(s.token())
				s.take(':')
			}
			if !yield(name, s.skipValid()) {
				return
			}
		}
	}
}

// skipValid returns the next value, which must be valid.
func (s *scanner) skipValid() string {
	s.skipSpace()
	start := s.rest
	for depth := 0; ; {
		switch s.rest[0] {
		case '{', '[':
			depth++
			s.rest = s.rest[1:]
		case '}', ']':
			depth--
			s.rest = s.rest[1:]
		case ',', ':', ' ', '\t', '\r', '\n':
			s.rest = s.rest[1:]
		default:
			s.token()
		}
		if depth == 0 {
			return start[:len(start)-len(s.rest)]
		}
	}
}
