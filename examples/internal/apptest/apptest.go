// Package apptest runs an example as a process, and sends it requests. The
// example's TestMain must call [harness.Self].
package apptest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/internal/e2e/harness"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = time.Minute

// Start runs the example on a free port until the test ends. Its store has
// so much time that a busy machine is not taken for an outage.
func Start(t *testing.T, flags ...string) *harness.Process {
	t.Helper()
	env := harness.Env{"STINT_SECRET=example", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	p := env.Start(t, append([]string{"--listen", "127.0.0.1:0", "--store-timeout", "20s"}, flags...)...)
	p.URL = "http://" + p.Await(p.Stderr, `listening address=(\S+)\n`)[1]
	return p
}

// A Request is what a test sends.
type Request struct {
	Method, Path, Body string
	Header             http.Header
}

var client = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Send sends r to the server at url. If no answer comes, the status is 0 and
// the body says why. Any goroutine may call it.
func (r Request) Send(url string) harness.Response {
	req, err := http.NewRequest(r.Method, url+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return harness.Response{Body: err.Error()}
	}
	if r.Header != nil {
		req.Header = r.Header
	}
	res, err := client.Do(req)
	if err != nil {
		return harness.Response{Body: err.Error()}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return harness.Response{Body: err.Error()}
	}
	return harness.Response{Status: res.StatusCode, Header: res.Header, Body: string(body)}
}

// Expect sends r n times, wants the status every time, and returns the last answer.
func (r Request) Expect(t *testing.T, url string, n, status int) (res harness.Response) {
	t.Helper()
	for i := range n {
		if res = r.Send(url); res.Status != status {
			t.Fatalf("%s %.80s, %d of %d: got %d %.200s, want %d", r.Method, r.Path, i+1, n, res.Status, res.Body, status)
		}
	}
	return res
}

// Eventually waits until done is true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
