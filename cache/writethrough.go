package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/stint/stint/internal/kv"
)

// WriteThrough stores value in the cache, where readers find it at once, and then
// calls save. If save fails or panics, the entry is withdrawn, unless a newer write
// has replaced it, and the failure is returned.
//
// If the cache cannot be written, save is not called: the store might come back
// with the old value. When two calls for one key overlap, only the database knows
// which save came last, so the key may be left to be loaded from there.
func (c *Cache[V]) WriteThrough(ctx context.Context, key string, value V, lifetime time.Duration, save func(context.Context) error) error {
	w, err := c.write(value, lifetime)
	if err != nil {
		return err
	}
	w.Kind = kv.Through
	if _, _, err := c.table.Put(ctx, key, w); err != nil {
		_ = c.withdraw(ctx, key, w.ID) // in case it arrived; the first fault is the one to tell
		return err
	}

	if err := contain("save", func() error { return save(ctx) }); err != nil {
		if fault := c.withdraw(ctx, key, w.ID); fault != nil {
			return errors.Join(err, fmt.Errorf("the unsaved value could not be withdrawn from the cache: %w", fault))
		}
		return err
	}

	// If the entry went during the save, what took its place may be older than the
	// database. A fault here is not the caller's: the value is saved.
	held, err := c.table.Get(context.WithoutCancel(ctx), key)
	if err == nil && held.ID != w.ID && held.Kind.Is(kv.Lease|kv.Loaded|kv.Through) {
		_ = c.withdraw(ctx, key, held.ID)
	}
	return nil
}

// contain runs a function of the caller's, and turns its panic into an error.
func contain(what string, f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s function panicked: %v\n%s", what, cause, debug.Stack())
		}
	}()
	return f()
}
