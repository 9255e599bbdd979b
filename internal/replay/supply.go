package replay

import (
	"net/http"
	"strings"

	"github.com/stint/stint/internal/accesslog"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// blindTo returns what a log with the given supply does not show.
func blindTo(s accesslog.Supply) rules.Blind {
	return rules.Blind{
		Body:           true,
		Claims:         true, // a logged token has expired, and its key may be gone
		Host:           !s.Host,
		End:            !s.Duration,
		Header:         func(name string) bool { return !s.Request.Has(name) },
		ResponseHeader: func(name string) bool { return !s.Response.Has(name) },
	}
}

const manual = "it applies only when asked for by name"

func reasonFor(s rules.Skipped) string {
	if strings.HasPrefix(s.Needs, request.JWT.String()+".") {
		return "it needs " + s.Needs + ", and replay verifies no tokens"
	}
	return "it needs " + s.Needs + ", which the log lacks"
}

// columns shows the three headers of a text log as a request's, in one map that
// serves for every line.
type columns struct {
	header http.Header
	values [len(columnNames)]string
}

var columnNames = [...]string{"X-Forwarded-For", "User-Agent", "Referer"}

// of returns e's headers, which are valid until the next call.
func (c *columns) of(e *accesslog.Entry) http.Header {
	if e.Header != nil {
		return e.Header
	}
	if c.header == nil {
		c.header = http.Header{}
	}
	for i, value := range [...]string{e.ForwardedFor, e.UserAgent, e.Referer} {
		switch had := c.values[i] != ""; {
		case had && value == "":
			delete(c.header, columnNames[i])
		case !had && value != "":
			c.header[columnNames[i]] = c.values[i : i+1]
		}
		c.values[i] = value
	}
	return c.header
}
