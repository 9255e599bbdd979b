package main

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/examples/internal/apptest"
	"github.com/stint/stint/internal/testserver"
)

func onEachQueue(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t, "memory"))
	})
	t.Run("stream", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t, testserver.Redis(t).URL()))
	})
}

// A writer has accounts of its own, and writes a higher n each time, so that a
// later value of an account is a higher one.
type writer struct {
	name         string
	random       *rand.Rand
	n            int
	acknowledged map[string]int
}

// write goes on until the server dies. Half the writes are to new accounts, which
// no later write can mend, and half to earlier ones.
func (w *writer) write(url string, acknowledge func()) {
	for {
		w.n++
		account := w.name + strconv.Itoa(w.n/2)
		if w.n%2 == 1 {
			account = w.name + strconv.Itoa(w.random.IntN(w.n/2+1))
		}
		switch put(account, w.n).Send(url).Status {
		case 200:
			w.acknowledged[account] = w.n
			acknowledge()
		case 0:
			return
		}
	}
}

func TestNoAcknowledgedWriteIsLostToSIGKILL(t *testing.T) {
	onEachQueue(t, func(t *testing.T, s site) {
		random := rand.New(rand.NewPCG(1, 0))
		writers := make([]*writer, 8)
		for i := range writers {
			writers[i] = &writer{name: strconv.Itoa(i) + "-", random: rand.New(rand.NewPCG(2, uint64(i))), acknowledged: map[string]int{}}
		}
		// unsaved counts the accounts of which SQLite lacks the last acknowledged value.
		unsaved := func() (count int) {
			saved := s.saved()
			for _, w := range writers {
				for account, n := range w.acknowledged {
					if saved[account] < n {
						count++
					}
				}
			}
			return count
		}

		atRisk := 0
		for kill := range 20 {
			p := s.start()
			// On any machine, some kills must find writes that only the queue has.
			unlock := func() {}
			if kill%5 == 4 {
				unlock = s.lockDatabase()
			}
			var load sync.WaitGroup
			underLoad := make(chan struct{})
			var writesToGo atomic.Int64
			writesToGo.Store(1 + random.Int64N(40))
			acknowledge := func() {
				if writesToGo.Add(-1) == 0 {
					close(underLoad)
				}
			}
			for _, w := range writers {
				load.Go(func() { w.write(p.URL, acknowledge) })
			}
			select {
			case <-underLoad:
			case <-time.After(apptest.Patience):
				t.Fatal("too few writes were acknowledged")
			}
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
			p.Signal(syscall.SIGKILL)
			if status := p.Wait(); status != -1 {
				t.Fatalf("the example had already ended, with status %d", status)
			}
			load.Wait()
			unlock()
			atRisk += unsaved()
		}
		if atRisk == 0 {
			t.Fatal("no kill found a write in the queue")
		}

		s.start()
		apptest.Eventually(t, "SQLite holds every acknowledged write", func() bool { return unsaved() == 0 })
		t.Logf("%d accounts; the kills found %d writes unsaved", len(s.saved()), atRisk)
	})
}

// lockDatabase keeps every other writer out of SQLite until unlock is called.
func (s site) lockDatabase() (unlock func()) {
	conn, err := s.db.Conn(s.t.Context())
	check(s.t, err)
	apptest.Eventually(s.t, "the database is locked", func() bool {
		_, err := conn.ExecContext(s.t.Context(), "BEGIN IMMEDIATE")
		return err == nil
	})
	return func() {
		_, err := conn.ExecContext(s.t.Context(), "ROLLBACK")
		check(s.t, err)
		check(s.t, conn.Close())
	}
}

func TestWritesOutlastADatabaseThatIsDown(t *testing.T) {
	onEachQueue(t, func(t *testing.T, s site) {
		p := s.start()
		_, err := s.db.Exec("ALTER TABLE profiles RENAME TO away")
		check(t, err)

		want := map[string]int{}
		for n := range 50 {
			account := strconv.Itoa(n)
			put(account, n).Expect(t, p.URL, 1, 200)
			s.wantProfile(p.URL, account, n)
			want[account] = n
		}
		p.Await(p.Stderr, "no such table")
		get("stranger").Expect(t, p.URL, 1, 503)
		apptest.Eventually(t, "an account writes again", func() bool { return put("7", 700).Send(p.URL).Status == 200 })
		want["7"] = 700

		_, err = s.db.Exec("ALTER TABLE away RENAME TO profiles")
		check(t, err)
		apptest.Eventually(t, "all the writes arrive", func() bool { return maps.Equal(s.saved(), want) })
	})
}
