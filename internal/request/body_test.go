package request

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	asJSON      = "Content-Type: application/json"
	asForm      = "Content-Type: Application/X-WWW-Form-Urlencoded; charset=utf-8"
	asMultipart = "Content-Type: multipart/form-data; boundary=B"
	gzipped     = "\nContent-Encoding: gzip"
	lastPart    = "--B--\r\n"
	maxBody     = 1000
)

func part(params, value string) string {
	return "--B\r\nContent-Disposition: form-data; " + params + "\r\n\r\n" + value + "\r\n"
}

func gz(text, comment string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	w.Comment = comment
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func deflate(text string) string {
	var out strings.Builder
	w := zlib.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestBodyFields(t *testing.T) {
	padded := func(size int) string { return `{"p":"1"}` + strings.Repeat(" ", size-9) }
	for _, tt := range []struct {
		name, source, query, headers, body, want string
		err                                      error
	}{
		{"JSON", "body.p", "", asJSON, `{"p":"1"}`, "1", nil},
		{"JSON called text", "body.p", "", "Content-Type: text/plain", `{"p":"1"}`, "1", nil},
		{"JSON called a form", "body.p", "", asForm, `{"p":"1"}`, "1", nil},
		{"JSON called multipart", "body.p", "", asMultipart, `{"p":"1"}`, "1", nil},
		{"JSON called multipart without a boundary", "body.p", "", "Content-Type: multipart/form-data", `{"p":"1"}`, "1", nil},
		{"JSON with no type", "body.p", "", "", `{"p":"1"}`, "1", nil},
		{"JSON that quotes a form", "body.p", "", asJSON, `{"p":"1","url":"/?a&p=2"}`, "1", nil},
		{"JSON that is a form too", "body.p", "", asForm, `{"p":"1","x":"&p=2&"}`, "", ErrConflict},
		{"broken JSON", "body.p", "", asJSON, `{"p":"1",/**/"p":"2"}`, "", ErrMissing},
		{"broken JSON beside the query", "body.p", "p=1", asJSON, `{'p':'2'}`, "", ErrUnreadable},
		{"deep JSON", "body.p", "", asJSON, `{"p":"1","x":` + strings.Repeat("[", 900), "", ErrTooDeep},
		{"form", "body.p", "", asForm, "x=%&%50=%31", "1", nil},
		{"form with no type", "body.p", "", "", "p=1", "1", nil},
		{"form under a second type", "body.p", "", asJSON + "\n" + asForm, "p=1", "1", nil},
		{"form that starts with a brace", "body.p", "", asForm, "{&p=1", "1", nil},
		{"form with brackets", "body.user.p", "", asForm, "User%5Bp%5D=1", "1", nil},
		{"form twice", "body.p", "", asForm, "p=1&P=2", "", ErrConflict},
		{"form with a bare #", "body.p", "", asForm, "p=#1", "", ErrFragment},
		{"text is no form", "body.p", "", "Content-Type: text/plain", "p=1", "", ErrMissing},
		{"multipart", "body.p", "", asMultipart, part(`name="p"; filename="a"`, "2") + part("name=P", "1") + lastPart, "1", nil},
		{"multipart twice", "body.p", "", asMultipart, part("name=p", "1") + part("name=p", "2") + lastPart, "", ErrConflict},
		{"multipart cut short", "body.p", "", asMultipart, part("name=p", "1") + part("name=x", "2"), "", ErrUnreadable},
		{"multipart with two names", "body.p", "", asMultipart, part("name=p; name*=utf-8''x", "1") + lastPart, "", ErrUnreadable},
		{"not multipart at all", "body.p", "", asMultipart, "p=1", "", ErrMissing},
		{"gzip", "body.p", "", asJSON + gzipped, gz(`{"p":"1"}`, ""), "1", nil},
		{"gzip multipart", "body.p", "", asMultipart + gzipped, gz(part("name=p", "1")+lastPart, ""), "1", nil},
		{"deflate", "body.p", "", asForm + "\nContent-Encoding: Deflate", deflate("p=1"), "1", nil},
		{"gzip bomb", "body.p", "", asJSON + gzipped, gz(padded(100*maxBody), ""), "", ErrTooLarge},
		{"gzip in name only", "body.p", "", asJSON + gzipped, `{"p":"1"}`, "", ErrUnreadable},
		{"gzip that is a form too", "body.p", "", asForm + gzipped, gz("p=1", "&p=2&"), "", ErrConflict},
		{"unknown encoding", "body.p", "", asJSON + "\nContent-Encoding: br", "x", "", ErrUnreadable},
		{"no body", "body.p", "", asJSON, "", "", ErrMissing},
		{"moved to the query", "body.p", "p=1", "", "", "1", nil},
		{"the same in each", "body.p", "p=1", asJSON, `{"p":1}`, "1", nil},
		{"one in each", "body.p", "p=2", asJSON, `{"p":"1"}`, "", ErrConflict},
		{"at the cap", "body.p", "", asJSON, padded(maxBody), "1", nil},
		{"just over the cap", "body.p", "", asJSON, padded(maxBody + 1), "", ErrTooLarge},
		{"far over the cap", "body.p", "", asJSON, padded(9 * maxBody), "", ErrTooLarge},
		{"query against a form", "query.p", "p=2", asForm, "p=1", "", ErrConflict},
		{"query against JSON", "query.p", "p=2", asJSON, `{"p":1}`, "", ErrConflict},
		{"query against a padded form", "query.p", "p=2", asForm, "p=1" + strings.Repeat("&", maxBody), "", ErrTooLarge},
		{"query beside an upload", "query.p", "p=2", asMultipart, part("name=f; filename=a", padded(2*maxBody)) + lastPart, "2", nil},
		{"query beside a form that starts with a brace", "query.p", "p=2", asForm, "{", "2", nil},
		{"query beside broken JSON", "query.p", "p=2", asJSON, "{", "2", nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			check := func(r *Request) {
				t.Helper()
				defer r.Release()
				for range 2 {
					if got, err := r.Lookup(source(t, tt.source), Scope{}); got != tt.want || !errors.Is(err, tt.err) {
						t.Errorf("got %q, %v; want %q, %v", got, err, tt.want, tt.err)
					}
				}
			}
			config, live := &Config{MaxBody: maxBody}, wire(t, "POST /?"+tt.query+"\n"+tt.headers)
			check(FromFields(config, Fields{Target: live.RequestURI, Header: live.Header, Body: tt.body}))
			for _, length := range []int64{int64(len(tt.body)), -1} {
				live.Body, live.ContentLength = io.NopCloser(strings.NewReader(tt.body)), length
				check(FromHTTP(config, live))
				if got, err := io.ReadAll(live.Body); err != nil || string(got) != tt.body {
					t.Errorf("the handler read %q, %v", got, err)
				}
			}
		})
	}
}

func TestBodyIsReadNoFurtherThanNeeded(t *testing.T) {
	const size = 5 * maxBody
	for _, tt := range []struct {
		source, headers string
		length          int64
		read            int
	}{
		{"body.p", asJSON, size, 0},
		{"body.p", asJSON, -1, maxBody + 1},
		{"query.p", "Content-Type: application/grpc+json", -1, 0},
		{"ip", asJSON, -1, 0},
	} {
		body, live := strings.NewReader(strings.Repeat("x", size)), wire(t, "POST /\n"+tt.headers)
		live.Body, live.ContentLength = io.NopCloser(body), tt.length
		_, _ = FromHTTP(&Config{MaxBody: maxBody}, live).Lookup(source(t, tt.source), Scope{})
		if read := size - body.Len(); read != tt.read {
			t.Errorf("%+v: read %d bytes", tt, read)
		}
	}
}

func TestReadErrorReachesTheHandler(t *testing.T) {
	live := httptest.NewRequest(http.MethodPost, "/", iotest.TimeoutReader(strings.NewReader(`{"p":1}`)))
	if _, err := FromHTTP(&Config{}, live).Lookup(source(t, "body.p"), Scope{}); !errors.Is(err, ErrUnreadable) || Status(err) != http.StatusBadRequest {
		t.Errorf("lookup: %v", err)
	}
	if got, err := io.ReadAll(live.Body); string(got) != `{"p":1}` || !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("the handler read %q, %v", got, err)
	}
}

func TestAppsOwnCapIs413(t *testing.T) {
	live := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"p":1}`))
	live.Body = http.MaxBytesReader(nil, live.Body, 3)
	if _, err := FromHTTP(&Config{}, live).Lookup(source(t, "body.p"), Scope{}); Status(err) != http.StatusRequestEntityTooLarge {
		t.Errorf("lookup: %v", err)
	}
}
