// Package budget bounds the memory that all of a server's requests hold together.
// A cap on each is not enough, since a client can open thousands at once.
package budget

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"
)

const (
	// Allowance is what any request may hold, so that large ones never crowd out
	// the ordinary.
	Allowance = 32 << 10

	// Shared is what the requests of one server may hold beyond their allowances.
	Shared = 64 << 20
)

// ErrSpent reads on from the name of a field in a body.
var ErrSpent = errors.New("is in a large body, and too many of those are under way")

// A Budget is safe for concurrent use, and so are its accounts.
type Budget struct {
	logger *slog.Logger
	drawn  atomic.Int64
}

// New returns a Budget of Shared bytes.
func New(logger *slog.Logger) *Budget { return &Budget{logger: logger} }

// An Account is what one connection holds for its current request.
type Account struct {
	budget *Budget
	held   atomic.Int64
}

// Open returns an empty Account.
func (b *Budget) Open() *Account { return &Account{budget: b} }

// Charge notes n more bytes, and returns ErrSpent if the request should take no
// more. Only the others' bytes count against it, so that one alone always fits,
// however high its own cap is set.
func (a *Account) Charge(n int) error {
	held := a.held.Add(int64(n))
	own := excess(held)
	if own == 0 {
		return nil
	}
	if drawn := a.budget.drawn.Add(own - excess(held-int64(n))); drawn-own < Shared {
		return nil
	}
	a.budget.logger.Warn("too many large requests are under way, so one was turned away")
	return ErrSpent
}

// Settle gives back all that was charged.
func (a *Account) Settle() {
	if own := excess(a.held.Swap(0)); own > 0 {
		a.budget.drawn.Add(-own)
	}
}

func excess(held int64) int64 { return max(held-Allowance, 0) }

// Meter returns r, charging its bytes as they arrive: a length that is only
// claimed costs nothing. A nil Account charges nothing.
func (a *Account) Meter(r io.Reader) io.Reader {
	if a == nil {
		return r
	}
	return &meter{r, a}
}

type meter struct {
	reader  io.Reader
	account *Account
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.reader.Read(p)
	if spent := m.account.Charge(n); spent != nil {
		return n, spent
	}
	return n, err
}

type contextKey struct{}

// With returns the context of a connection whose account is a.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// Of returns the account of a request's context, or nil on a server that is not Stint's.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(contextKey{}).(*Account)
	return a
}
