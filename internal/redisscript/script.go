// Package redisscript decides checks inside Redis: the twin of package algo in
// Lua, and the Go that calls it. docs/formats.md describes what it stores.
package redisscript

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/remote"
	"github.com/stint/stint/internal/store"
)

// A Script does the Decide and Amend of a remote.Driver. It is safe for
// concurrent use, and never sends again a call that may have written.
//
// A value that is not ours gives remote.ErrForeign. The client's errors are
// returned as they are.
type Script struct {
	decide [everyFamily + 1]*rueidis.Lua // by the families in a batch
	amend  *rueidis.Lua
	clock  func() time.Time

	// skew is how far the server's clock was ahead of ours when that last
	// mattered. It only serves to guess which calendar windows to send.
	skew atomic.Int64
}

// New returns a Script on the server's clock. Tests may give it another clock,
// and keys then outlast their use by an hour, since Redis expires them by its own.
func New(testClock func() time.Time) *Script {
	s := &Script{clock: testClock}
	clock := "clock"
	if testClock != nil {
		clock = "testclock"
	}
	for needed := range everyFamily + 1 {
		s.decide[needed] = rueidis.NewLuaScript(source(clock, needed, "decide"))
	}
	s.amend = rueidis.NewLuaScript(source(clock, everyFamily, "amend"))
	return s
}

// Decide judges the checks in one atomic call. On a Cluster, their keys must
// share a slot.
func (s *Script) Decide(ctx context.Context, client rueidis.Client, checks []store.Check) error {
	return s.judge(ctx, client, checks, intentOf)
}

// Amend changes one key. A reset deletes it whatever it holds.
func (s *Script) Amend(ctx context.Context, client rueidis.Client, check *store.Check, change algo.Change) error {
	switch change.Op {
	case algo.Reset:
		return client.Do(ctx, client.B().Del().Key(check.Key).Build()).Error()
	case algo.Strike:
		one := []store.Check{*check}
		err := s.judge(ctx, client, one, strikeIntent)
		check.Verdict = one[0].Verdict
		return err
	}
	args := []string{string(appendAsk(nil, check, look, 0)), string(appendChange(nil, change))}
	_, err := s.run(ctx, client, s.amend, []string{check.Key}, args)
	return err
}

// calendarTries allows for a first guess at the server's time, a second from its
// own word, and a clock that is set in between.
const calendarTries = 3

func (s *Script) judge(ctx context.Context, client rueidis.Client, checks []store.Check, intend func(*store.Check) intent) error {
	n := len(checks)
	words := make([]string, 2*n, 2*n+1)
	keys, asks := words[:n], words[n:]
	var needed family
	for i := range checks {
		keys[i] = checks[i].Key
		needed |= familyOf(checks[i].Rule.Limit.Kind)
	}
	var guess int64
	if needed&windows != 0 {
		guess = time.Now().UnixMicro() + s.skew.Load()
	}

	for range calendarTries {
		buf := make([]byte, 0, n*usualAskSize)
		for i := range checks {
			start := len(buf)
			buf = appendAsk(buf, &checks[i], intend(&checks[i]), guess)
			asks[i] = rueidis.BinaryString(buf[start:])
		}
		reply, err := s.run(ctx, client, s.decide[needed], keys, asks)
		if err != nil {
			return err
		}
		switch len(reply) {
		case numberSize + n*answerSize:
			readVerdicts(reply, checks)
			return nil
		case numberSize: // no window that was sent holds the server's time, and nothing was written
			guess = numberAt(reply, 0)
			s.skew.Store(guess - time.Now().UnixMicro())
		default:
			return fmt.Errorf("%w: its script answered %d checks with %d bytes", remote.ErrRejected, n, len(reply))
		}
	}
	return fmt.Errorf("%w: its clock keeps jumping", remote.ErrRejected)
}

func (s *Script) run(ctx context.Context, client rueidis.Client, script *rueidis.Lua, keys, args []string) (string, error) {
	if s.clock != nil {
		args = append(args, strconv.FormatInt(s.clock().UnixMicro(), 10))
	}
	reply, err := script.Exec(ctx, client, keys, args).ToString()
	// Servers differ in what they put around an error that a script raises.
	if _, ok := rueidis.IsRedisErr(err); ok && (strings.Contains(err.Error(), foreign) || strings.Contains(err.Error(), "WRONGTYPE")) {
		return "", remote.ErrForeign
	}
	return reply, err
}
