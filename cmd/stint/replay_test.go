package main

import (
	"context"
	"io"
	"strings"
	"testing"
)

const logLine = `192.0.2.1 - - [01/Mar/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 1` + "\n"

func replayInput(ctx context.Context, stdin io.Reader) (status int, output string) {
	var out strings.Builder
	root := newRootCommand()
	root.SetIn(stdin)
	status = run(ctx, root, []string{"replay", "--limit", "1/s"}, &out, &out)
	return status, out.String()
}

func TestReplayReadsStandardInput(t *testing.T) {
	status, out := replayInput(t.Context(), strings.NewReader(logLine+logLine))
	if status != 0 || !strings.HasPrefix(out, "--limit 1/1s would have refused 1 of 2 requests\nstandard input (Common)") {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestReplayStopsWhileItWaitsForInput(t *testing.T) {
	stdin, feed := io.Pipe()
	defer feed.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(feed, logLine) // returns once it has been read
		interrupt()
	}()
	if status, out := replayInput(ctx, stdin); status != exitFailed || out != "interrupted\n" {
		t.Errorf("status %d:\n%s", status, out)
	}
}
