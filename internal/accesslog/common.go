package accesslog

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// parseCommon reads the Common format and those that add to it:
//
//	[host] peer ident user [time] "request" status size ["referer" "agent" [more]]
func (p *parser) parseCommon(line string, e *Entry) flaw {
	// The client picks its user name, brackets and all, but cannot put a bare
	// quote in it. So the time is found from its end.
	end := strings.Index(line, `] "`)
	start := strings.LastIndexByte(line[:max(end, 0)], '[')
	if start < 0 {
		return noFormat
	}
	if !readClient(line[:start], e) {
		return noAddress
	}
	if why := p.parseTime(line[start+1:end], e); why != "" {
		return why
	}
	request, rest, closed := cutQuoted(line[end+len("] "):])
	if !closed || !readRequest(request, e) {
		return noRequest
	}
	status, rest := cutWord(rest)
	if len(status) != 3 || !isDigit(status[0]) || !isDigit(status[1]) || !isDigit(status[2]) {
		return noStatus
	}
	e.Status, _ = strconv.Atoi(status) // They are digits.
	_, rest = cutWord(rest)
	format, forwarded := readTail(rest, e)
	if p.survey != nil {
		p.survey.noteCommon(e, format, forwarded)
	}
	return ""
}

// readClient reads the fields before the time.
func readClient(fields string, e *Entry) bool {
	first, rest := cutWord(fields)
	if strings.Contains(first, ",") {
		return readChain(fields, e)
	}
	second, rest := cutWord(rest)
	switch {
	case second == "-":
	case isAddress(second):
		e.Host, e.Peer = orEmpty(first), second
		return true
	case strings.HasPrefix(rest, "- ") && len(rest) > len("- "):
		return false // a virtual host, perhaps an address, and then a client's name
	}
	e.Peer = first
	return isAddress(first)
}

// readChain reads a list of hops in place of the peer, as Traefik writes when
// a request has X-Forwarded-For. The last hop is the nearest known.
func readChain(fields string, e *Entry) bool {
	chain, _, _ := strings.Cut(fields, " - ")
	last := strings.LastIndexByte(chain, ',')
	if last < 0 {
		return false
	}
	e.ForwardedFor, e.Peer = chain[:last], strings.TrimSpace(chain[last+1:])
	return isAddress(e.Peer)
}

// readRequest reads a request line that is still escaped.
func readRequest(line string, e *Entry) bool {
	method, target := cutWord(line)
	if i := strings.LastIndexByte(target, ' '); i >= 0 && isVersion(target[i+1:]) {
		target = strings.TrimRight(target[:i], " ")
	} else if i >= 0 || method != http.MethodGet || !strings.HasPrefix(target, "/") {
		return false // not even HTTP/0.9, which has no version
	}
	e.Method, e.Target = method, unescape(target)
	return isMethod(method)
}

func isVersion(text string) bool {
	v, ok := strings.CutPrefix(text, "HTTP/")
	return ok && (len(v) == 1 || len(v) == 3 && v[1] == '.' && isDigit(v[2])) && isDigit(v[0])
}

// readTail reads the fields after the size, and reports whether one of them
// looks like X-Forwarded-For. A field that is cut off is left out.
func readTail(rest string, e *Entry) (format Format, forwarded bool) {
	from, rest, closed := cutQuoted(rest)
	if !closed {
		return Common, false
	}
	e.Referer = unescape(orEmpty(from))
	agent, rest, closed := cutQuoted(rest)
	if !closed {
		return Common, false
	}
	e.UserAgent = unescape(orEmpty(agent))
	if rest == "" {
		return Combined, false
	}
	if hops, _, closed := cutQuoted(rest); closed {
		if forwarded = hops == "-"; !forwarded && hasAddress(hops) {
			e.ForwardedFor, forwarded = unescape(hops), true
		}
		return Combined, forwarded
	}
	if readTraefikTail(rest, e) {
		return TraefikText, false
	}
	return Combined, false
}

func hasAddress(hops string) bool {
	for hop := range strings.SplitSeq(hops, ",") {
		if isAddress(hop) {
			return true
		}
	}
	return false
}

// readTraefikTail reads: count "router" "server" 12ms.
func readTraefikTail(rest string, e *Entry) bool {
	count, rest := cutWord(rest)
	millis, timed := strings.CutSuffix(rest[strings.LastIndexByte(rest, ' ')+1:], "ms")
	if !timed || !isNumber(count) {
		return false
	}
	n, err := strconv.ParseUint(millis, 10, 32)
	if err != nil {
		return false
	}
	e.Duration = time.Duration(n) * time.Millisecond
	return true
}

func (l *Log) noteCommon(e *Entry, format Format, forwarded bool) {
	if l.Format == "" || l.Format == Common {
		l.Format = format
	}
	s := &l.Supply
	s.Host = s.Host || e.Host != ""
	s.Duration = s.Duration || format == TraefikText
	// Traefik has the columns even when it is told to drop the headers.
	if format == Combined || e.UserAgent != "" {
		s.Request.add(userAgent)
	}
	if format == Combined || e.Referer != "" {
		s.Request.add(referer)
	}
	if forwarded || e.ForwardedFor != "" {
		s.Request.add(forwardedFor)
	}
}

func orEmpty(field string) string {
	if field == "-" {
		return ""
	}
	return field
}

func cutWord(s string) (word, rest string) {
	for i := range len(s) {
		if s[i] == ' ' || s[i] == '\t' {
			return s[:i], skipSpace(s[i+1:])
		}
	}
	return s, ""
}

func skipSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	return s
}

// cutQuoted cuts off the quoted field that s starts with, still escaped.
func cutQuoted(s string) (field, rest string, closed bool) {
	if s == "" || s[0] != '"' {
		return "", "", false
	}
	for end := 0; ; {
		i := strings.IndexByte(s[end+1:], '"')
		if i < 0 {
			return "", "", false
		}
		end += i + 1
		slashes := 0
		for s[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return s[1:end], skipSpace(s[end+1:]), true
		}
	}
}

// unescape undoes nginx's \xHH, and Apache's \xhh, \", \\, \n and the like.
func unescape(s string) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	const letters, meanings = `"\bfnrtv`, "\"\\\b\f\n\r\t\v"
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' && i+1 < len(s) {
			if k := strings.IndexByte(letters, s[i+1]); k >= 0 {
				c, i = meanings[k], i+1
			} else if s[i+1] == 'x' && i+3 < len(s) {
				if n, err := strconv.ParseUint(s[i+2:i+4], 16, 8); err == nil {
					c, i = byte(n), i+3
				}
			}
		}
		out = append(out, c)
	}
	return string(out)
}
