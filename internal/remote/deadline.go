package remote

import (
	"context"
	"sync/atomic"
	"time"
)

// sharedFraction is the part of a timeout within which calls share a deadline.
const sharedFraction = 32

// deadlines hands out contexts that end after the timeout, or up to 1/32 later.
// Sharing them spares each call a timer of its own.
type deadlines struct {
	timeout time.Duration
	latest  atomic.Pointer[deadline]
}

type deadline struct {
	ctx    context.Context    //nolint:containedctx // sharing it is the point
	cancel context.CancelFunc // never needed, since the context ends by itself
	made   time.Time
}

func (d *deadlines) next() context.Context {
	shared := d.timeout / sharedFraction
	latest := d.latest.Load()
	if latest == nil || time.Since(latest.made) > shared {
		latest = &deadline{made: time.Now()}
		latest.ctx, latest.cancel = context.WithDeadline(context.Background(), latest.made.Add(d.timeout+shared))
		d.latest.Store(latest)
	}
	return latest.ctx
}
