package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stint/stint/cache"
	"github.com/stint/stint/examples/internal/apptest"
	"github.com/stint/stint/internal/e2e/harness"
	"github.com/stint/stint/internal/testserver"
	"github.com/stint/stint/memstore"
)

func TestMain(m *testing.M) { os.Exit(harness.Self(m, main)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func putText(account, body string) apptest.Request {
	return apptest.Request{Method: "PUT", Path: "/profiles/" + account, Body: body}
}

func put(account string, n int) apptest.Request { return putText(account, fmt.Sprintf(`{"n":%d}`, n)) }

func get(account string) apptest.Request {
	return apptest.Request{Method: "GET", Path: "/profiles/" + account}
}

// A site is a store and a database, on which the example can run many times.
type site struct {
	t           *testing.T
	store, file string
	db          database
}

func newSite(t *testing.T, store string) site {
	file := filepath.Join(t.TempDir(), "100% profiles?.db")
	db, err := openDatabase(file)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = os.Stat(file)
	check(t, err)
	return site{t, store, file, db}
}

func (s site) start(flags ...string) *harness.Process {
	return apptest.Start(s.t, append([]string{"--store", s.store, "--db", s.file}, flags...)...)
}

// saved returns each account's n, as SQLite has it.
func (s site) saved() map[string]int {
	rows, err := s.db.Query("SELECT account, profile ->> 'n' FROM profiles")
	check(s.t, err)
	defer rows.Close()
	saved := map[string]int{}
	for rows.Next() {
		var account string
		var n int
		check(s.t, rows.Scan(&account, &n))
		saved[account] = n
	}
	check(s.t, rows.Err())
	return saved
}

func (s site) wantProfile(url, account string, n int) {
	s.t.Helper()
	if got, want := strings.TrimSpace(get(account).Expect(s.t, url, 1, 200).Body), put(account, n).Body; got != want {
		s.t.Errorf("%s reads as %s, want %s", account, got, want)
	}
}

func TestSixSimultaneousPutsGiveOneSuccess(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(*testing.T) string{
		"memory":    func(*testing.T) string { return "memory" },
		"redis":     func(t *testing.T) string { return testserver.Redis(t).URL() },
		"cluster":   func(t *testing.T) string { return testserver.Cluster(t).URL() },
		"memcached": func(t *testing.T) string { return testserver.Memcached(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, store(t))
			urls := []string{s.start().URL}
			if name != "memory" {
				urls = append(urls, s.start("--queue", s.file+".second").URL)
			}
			winners := map[string]int{}
			for round := 0; len(winners) < 10; round++ {
				account, began := strconv.Itoa(round), time.Now()
				statuses := race(account, urls)
				if time.Since(began) >= time.Second {
					continue // on a stalled machine the copies were not simultaneous
				}
				if len(statuses[200]) != 1 || len(statuses[429]) != 5 {
					t.Fatalf("the copies by status: %v", statuses)
				}
				winners[account] = statuses[200][0]
				s.wantProfile(urls[0], account, winners[account])
			}
			apptest.Eventually(t, "the winners are saved", func() bool {
				saved := s.saved()
				maps.DeleteFunc(saved, func(account string, _ int) bool { return winners[account] == 0 })
				return maps.Equal(saved, winners)
			})
		})
	}
}

// race sends six copies at once, and lists their n by status.
func race(account string, urls []string) map[int][]int {
	var (
		statuses = map[int][]int{}
		mu       sync.Mutex
		bots     sync.WaitGroup
		start    = make(chan struct{})
	)
	for n := 1; n <= 6; n++ {
		bots.Go(func() {
			<-start
			status := put(account, n).Send(urls[n%len(urls)]).Status
			mu.Lock()
			defer mu.Unlock()
			statuses[status] = append(statuses[status], n)
		})
	}
	close(start)
	bots.Wait()
	return statuses
}

func TestOnceASecondAndTwentyADay(t *testing.T) {
	t.Parallel()
	var seconds atomic.Int64
	store := memstore.New(memstore.Clock(func() time.Time { return time.Unix(2e9+seconds.Load(), 0) }))
	defer store.Close()
	s := newSite(t, "memory")
	cached, err := cache.New[json.RawMessage](store, "profiles")
	check(t, err)
	profiles, err := cached.WriteBehind(s.db.save, cache.QueueFile(s.file+".queue"))
	check(t, err)
	handler, err := api{profiles, s.db}.routes(store)
	check(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()

	for n := range 20 {
		put("ann", n).Expect(t, server.URL, 1, 200)
		put("ann", -1).Expect(t, server.URL, 1, 429)
		seconds.Add(1)
	}
	put("ann", -1).Expect(t, server.URL, 1, 429)
	seconds.Store(24 * 60 * 60)
	put("ann", 20).Expect(t, server.URL, 1, 200)

	check(t, profiles.Close(t.Context()))
	if saved := s.saved(); !maps.Equal(saved, map[string]int{"ann": 20}) {
		t.Errorf("saved %v", saved)
	}
}

func TestBadInputSpendsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "memory")
	url := s.start().URL
	for _, body := range []string{"", "null", "[]", `"ann"`, "{", "{} {}", "{\"name\": \"\xff\"}"} {
		putText("ann", body).Expect(t, url, 1, 400)
	}
	putText("ann", `{"name": "`+strings.Repeat("a", maxProfile)+`"}`).Expect(t, url, 1, 413)
	put(strings.Repeat("a", maxAccount+1), 1).Expect(t, url, 1, 400)
	get("ann").Expect(t, url, 1, 404)

	putText("ann", "\uFEFF {\r\n\"n\": 7}\r\n").Expect(t, url, 1, 200)
	s.wantProfile(url, "ann", 7)
}

func TestAStopSavesAllAndAColdCacheReadsThrough(t *testing.T) {
	t.Parallel()
	s := newSite(t, "memory")
	p := s.start()
	put("o'brien", 1).Expect(t, p.URL, 1, 200)
	p.Signal(syscall.SIGTERM)
	if status, saved := p.Wait(), s.saved(); status != 0 || saved["o'brien"] != 1 {
		t.Fatalf("exit status %d, saved %v", status, saved)
	}

	url := s.start().URL
	s.wantProfile(url, "o'brien", 1)
	_, err := s.db.Exec("DELETE FROM profiles")
	check(t, err)
	s.wantProfile(url, "o'brien", 1)
}

func TestAnOldWriteNeverReplacesANewer(t *testing.T) {
	t.Parallel()
	s := newSite(t, "memory")
	for _, n := range []int{2, 1, 2} {
		write := cache.Write[json.RawMessage]{Key: "ann", Value: []byte(put("ann", n).Body), Version: int64(n)}
		check(t, s.db.save(t.Context(), []cache.Write[json.RawMessage]{write}))
		if got := s.saved()["ann"]; got != 2 {
			t.Errorf("after version %d, SQLite holds %d", n, got)
		}
	}
}

func TestItRefusesWritesWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testserver.T, ...string) *testserver.Server{
		"redis":     testserver.Redis,
		"memcached": testserver.Memcached,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			s := newSite(t, server.URL())
			url := s.start().URL
			server.Kill()
			put("ann", 1).Expect(t, url, 3, 503)

			server.Start()
			apptest.Eventually(t, "a write is taken", func() bool { return put("bob", 2).Send(url).Status == 200 })
			apptest.Eventually(t, "it alone is saved", func() bool { return maps.Equal(s.saved(), map[string]int{"bob": 2}) })
		})
	}
}
