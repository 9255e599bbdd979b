package memcachestore

import (
	"fmt"
	"testing"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/testserver"
)

// skewed returns one limit on two instances, and the clock that both follow.
func skewed(t *testing.T, url string, l stint.Limit, skew time.Duration, options ...stint.Option) (slow, fast subject, now *clock) {
	t.Helper()
	now = new(clock)
	return limit(t, open(t, url, now.ahead(0)), l, options...), limit(t, open(t, url, now.ahead(skew)), l, options...), now
}

// Once the fast instance has written, the pair admits what one on its clock would.
func TestAlternatingClocksMakeNoRoom(t *testing.T) {
	url := testserver.Memcached(t).URL()
	for kind, l := range everyKind(5) {
		for _, skew := range []time.Duration{time.Millisecond, 20 * time.Second, 150 * time.Second} {
			t.Run(fmt.Sprint(kind, " ", skew), func(t *testing.T) {
				slow, fast, now := skewed(t, url, l, skew)
				var pair, alone int
				for range 20 {
					pair += fast.admitted("pair", 1) + slow.admitted("pair", 2) + fast.admitted("pair", 2)
					alone += fast.admitted("alone", 5)
					if pair != alone {
						t.Fatalf("two clocks admitted %d, and one %d", pair, alone)
					}
					now.pass(11 * time.Second)
				}
			})
		}
	}
}

// To the fast instance all that the slow one spent is long over, and a refunded
// hit leaves the key empty. That may shift the window once, and no more.
func TestAFastClockCannotWipeAKeyTwice(t *testing.T) {
	url := testserver.Memcached(t).URL()
	for kind, l := range everyKind(5) {
		t.Run(kind, func(t *testing.T) {
			slow, fast, _ := skewed(t, url, l, 2*time.Minute)
			admitted := 0
			for range 5 {
				admitted += slow.admitted("k", 6)
				d := fast.hit("k")
				must(t, d.Refund(t.Context()))
			}
			if admitted != 10 {
				t.Errorf("admitted %d, want 5 on each side of the shift", admitted)
			}
		})
	}
}

func TestMidnightComesOnce(t *testing.T) {
	slow, fast, now := skewed(t, testserver.Memcached(t).URL(), stint.Calendar(5, stint.Day, nil), time.Minute)
	now.pass(12*time.Hour - 90*time.Second)
	fast.admits("k", 2, 2)
	slow.admits("k", 3, 5)

	now.pass(time.Minute) // midnight has come to the fast one
	slow.admits("k", 0, 1)
	fast.admits("k", 1, 1)
	slow.admits("k", 4, 5)

	now.pass(time.Minute) // and to the slow one
	slow.admits("k", 0, 1)
	fast.admits("k", 0, 1)
}

func TestASlowClockIsToldItsOwnWait(t *testing.T) {
	slow, fast, now := skewed(t, testserver.Memcached(t).URL(), stint.Sliding(1, time.Second), 10*time.Second, stint.Lockout(time.Minute))
	fast.admits("k", 1, 2)
	if d := slow.hit("k"); !d.Locked || d.RetryAfter != 70*time.Second {
		t.Fatalf("got %+v, want a lock of 70s", d)
	}
	now.pass(70*time.Second - time.Microsecond)
	slow.admits("k", 0, 1)
	now.pass(time.Microsecond)
	slow.admits("k", 1, 1)
}
