package testserver

import (
	"log/slog"
	"strings"
	"sync"
)

// Output is a log or a stream that a test can read while it is written.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Count returns how often text has been written.
func (o *Output) Count(text string) int { return strings.Count(o.String(), text) }

// Logger returns a logger that writes text to o.
func (o *Output) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(o, nil)) }
