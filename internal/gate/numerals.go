package gate

import (
	"strconv"
	"unsafe"
)

// numerals holds up to three header values, text and all, in one allocation.
// Every limited response needs them, and strconv would take a tenth of its time.
type numerals struct {
	values         [3]string
	digits         [30]byte // filled from the end
	count, written uint8
}

// add returns the header value for n.
func (s *numerals) add(n int64) []string {
	i := int(s.count)
	s.count++
	if n < 0 || n >= 1e10 {
		s.values[i] = strconv.FormatInt(n, 10)
		return s.values[i : i+1 : i+1]
	}
	end := len(s.digits) - int(s.written)
	start := end
	for rest := uint64(n); rest > 0 || start == end; rest /= 10 {
		start--
		s.digits[start] = '0' + byte(rest%10)
		s.written++
	}
	s.values[i] = unsafe.String(&s.digits[start], end-start) //nolint:gosec // these bytes are never written again
	return s.values[i : i+1 : i+1]
}
