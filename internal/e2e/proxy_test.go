package e2e

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/internal/e2e/harness"
)

func newUpstream(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	app := httptest.NewServer(handler)
	t.Cleanup(app.Close)
	return app.URL
}

// open sends a request by hand, and returns once the answer's headers are in.
func open(t *testing.T, stint *harness.Process, headers string) (net.Conn, *bufio.Reader, http.Header) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(stint.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: site\r\n%s\r\n", headers)
	raw := bufio.NewReader(conn)
	res, err := http.ReadResponse(raw, nil)
	if err != nil {
		t.Fatal(err)
	}
	if res.StatusCode != http.StatusSwitchingProtocols {
		raw = bufio.NewReader(res.Body)
	}
	return conn, raw, res.Header
}

func expectLine(t *testing.T, from *bufio.Reader, want string) {
	t.Helper()
	if got, err := from.ReadString('\n'); got != want {
		t.Fatalf("read %q (%v), want %q", got, err, want)
	}
}

func TestExactlyTheLimitGetsThrough(t *testing.T) {
	for _, limit := range []int{30, 500} {
		app := harness.NewApp(t)
		stint := harness.Serve(t, "--upstream", app.Listener.Addr().String(), "--limit", fmt.Sprint(limit, "/hour"))
		got := harness.Race(t, 64, 20, stint.URL)
		if want := map[int]int{200: limit, 429: 64*20 - limit}; !maps.Equal(got, want) || app.Hits.Load() != int64(limit) {
			t.Errorf("answers %v, want %v; the app saw %d", got, want, app.Hits.Load())
		}
		refusal := harness.Get(t, stint.URL)
		if refusal.Header.Get("Retry-After") == "" || !strings.Contains(refusal.Body, "per-client") {
			t.Errorf("the refusal is %+v", refusal)
		}
	}
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	app := harness.NewApp(t)
	for want, flags := range map[string][]string{
		"200 429 429 ": {"--trusted-proxies", "10.0.0.0/8"},
		"200 200 429 ": {"--trusted-proxies", "10.0.0.0/8, 127.0.0.1"},
		"200 429 200 ": {"--trusted-proxies", "127.0.0.1", "--client-ip-header", "x-real-ip"},
	} {
		stint := harness.Serve(t, append(flags, "--upstream", app.URL, "--limit", "1/hour")...)
		var got string
		for _, claim := range [][2]string{{"203.0.113.1", "192.0.2.1"}, {"203.0.113.2", "192.0.2.1"}, {"203.0.113.2", "192.0.2.2"}} {
			got += fmt.Sprint(harness.Get(t, stint.URL, "X-Forwarded-For", claim[0], "X-Real-IP", claim[1]).Status, " ")
		}
		if got != want {
			t.Errorf("%v: got %s, want %s", flags, got, want)
		}
	}
}

func TestLimitHeadersOutliveEarlyHints(t *testing.T) {
	stint := harness.Serve(t, "--limit", "5/hour", "--upstream", newUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
	}))
	if got := harness.Get(t, stint.URL); got.Header.Get("X-RateLimit-Remaining") != "4" {
		t.Errorf("got %+v", got)
	}
}

func TestAppThatIsDownFillsNoLog(t *testing.T) {
	app := harness.NewApp(t)
	stint := harness.Serve(t, "--upstream", app.URL, "--limit", "1000/hour")
	app.Close()
	if got := harness.Race(t, 4, 50, stint.URL); got[502] != 200 {
		t.Errorf("answers %v, want 200 of 502", got)
	}
	stint.Signal(syscall.SIGTERM)
	stint.Wait()
	if lines := strings.Count(stint.Stderr.String(), "connection refused"); lines != 10 || stint.Stdout.String() != "" {
		t.Errorf("200 faults were logged in %d lines, want 10; stdout has %q", lines, stint.Stdout)
	}
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	app, detour := harness.NewApp(t), harness.NewApp(t)
	// Go exempts only the spelling "localhost", and loopback addresses.
	upstream := strings.Replace(app.URL, "127.0.0.1", "LOCALHOST", 1)
	stint := harness.Env{"HTTP_PROXY=" + detour.URL, "NO_PROXY=", "no_proxy="}.Serve(t, "--upstream", upstream, "--limit", "5/hour")
	harness.Get(t, stint.URL)
	if app.Hits.Load() != 1 || detour.Hits.Load() != 0 {
		t.Errorf("the app saw %d requests and HTTP_PROXY %d", app.Hits.Load(), detour.Hits.Load())
	}
}

func TestWebSocketHoldsItsSlot(t *testing.T) {
	upstream := newUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		_, _ = io.Copy(conn, in)
	})
	policy := harness.File(t, "p.yaml", "rules: [{name: sockets, key: ip, limit: 1, algorithm: concurrent}]")
	stint := harness.Serve(t, "--upstream", upstream, "--policy", policy)
	conn, echoes, _ := open(t, stint, "Connection: Upgrade\r\nUpgrade: websocket\r\n")
	for _, line := range []string{"one\n", "two\n"} {
		fmt.Fprint(conn, line)
		expectLine(t, echoes, line)
	}
	if got := harness.Get(t, stint.URL); got.Status != http.StatusTooManyRequests {
		t.Errorf("beside an open socket: %+v", got)
	}
}

// streaming starts a proxy with an event stream open. The app sends each event
// that is put on the channel, and ends the stream when that is closed.
func streaming(t *testing.T, flags ...string) (*harness.Process, chan<- string, *bufio.Reader) {
	t.Helper()
	events := make(chan string, 1)
	upstream := newUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for more := true; more; {
			_ = http.NewResponseController(w).Flush()
			var event string
			select {
			case event, more = <-events:
				fmt.Fprint(w, event)
			case <-r.Context().Done():
				return
			}
		}
	})
	stint := harness.Serve(t, append(flags, "--upstream", upstream, "--limit", "5/hour")...)
	_, stream, header := open(t, stint, "")
	if header.Get("X-RateLimit-Remaining") != "4" {
		t.Errorf("the stream's headers are %v", header)
	}
	return stint, events, stream
}

func TestStreamIsUnbufferedAndOutlivesSIGTERM(t *testing.T) {
	stint, events, stream := streaming(t)
	events <- "data: before\n"
	expectLine(t, stream, "data: before\n")

	stint.Signal(syscall.SIGTERM)
	stint.Await(stint.Stderr, "draining requests=1")
	events <- "data: after\n"
	expectLine(t, stream, "data: after\n")
	close(events)
	if _, err := io.ReadAll(stream); err != nil || stint.Wait() != 0 {
		t.Errorf("the stream ended with %v, and stint with %d", err, stint.Wait())
	}
}

func TestDrainEndsAtItsTimeout(t *testing.T) {
	stint, _, stream := streaming(t, "--drain-timeout", "10ms")
	stint.Signal(syscall.SIGTERM)
	if _, err := io.ReadAll(stream); err == nil || stint.Wait() != 0 {
		t.Errorf("the stream ended with %v, and stint with %d", err, stint.Wait())
	}
	stint.Await(stint.Stderr, "cut off")
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	stint, _, _ := streaming(t, "--drain-timeout", "1h")
	stint.Signal(syscall.SIGTERM)
	stint.Await(stint.Stderr, "draining")
	stint.Signal(syscall.SIGTERM)
	if status := stint.Wait(); status != -1 {
		t.Errorf("exit status %d, want death by the signal", status)
	}
}

func TestHTTPSAppIsVerified(t *testing.T) {
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	app.Config.ErrorLog = log.New(io.Discard, "", 0)
	app.StartTLS()
	defer app.Close()
	authority := harness.File(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: app.Certificate().Raw})))
	for want, env := range map[int]harness.Env{200: {"SSL_CERT_FILE=" + authority}, 502: nil} {
		if got := harness.Get(t, env.Serve(t, "--upstream", app.URL, "--limit", "5/hour").URL); got.Status != want {
			t.Errorf("with %v: %+v, want %d", env, got, want)
		}
	}
}
