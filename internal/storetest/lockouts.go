package storetest

import (
	"time"

	"github.com/stint/stint/internal/engine"
	"github.com/stint/stint/internal/store"
)

var lockoutScripts = []script{
	{"knocking does not lengthen a lock-out", func(s *scene) {
		k := s.key(lockout(sliding(2, 10*time.Second), 20*time.Second))
		s.admits(2, 2, 0, k)
		for left := 20 * time.Second; left > 0; left -= time.Second {
			s.refuses(left, k)
			s.pass(time.Second)
		}
		s.allows(1, k)
	}},
	{"the wait covers a window that outlasts the lock-out", func(s *scene) {
		k := s.key(lockout(sliding(1, time.Minute), 20*time.Second))
		s.allows(0, k)
		s.refuses(time.Minute, k)
	}},
	{"a ladder climbs, repeats its last step and forgives", func(s *scene) {
		k := s.key(lockout(fixed(1, time.Second), 20*time.Second, 5*time.Minute, time.Hour))
		offend := func(lock time.Duration) {
			s.Helper()
			s.allows(0, k)
			s.refuses(lock, k)
			s.pass(lock)
		}
		offend(20 * time.Second)
		offend(5 * time.Minute)
		offend(time.Hour)
		s.pass(day - tick)
		offend(time.Hour)
		s.pass(day)
		offend(20 * time.Second)
	}},
	{"a locked key keeps other locks from starting", func(s *scene) {
		locked, other := s.limiter(sliding(5, time.Second)), s.key(lockout(sliding(1, time.Second), time.Hour))
		s.allows(0, other)
		s.must(locked.Lock(s.Context(), "k", time.Minute))
		s.refuses(time.Minute, other, locked.For("k"))
		s.pass(time.Minute)
		s.allows(0, other, locked.For("k"))
	}},
	{"a reset clears the count, the lock and the ladder", forEach(everyKind(1), func(s *scene, r store.Rule) {
		l := s.limiter(lockout(r, time.Hour, day))
		for range 2 {
			s.allows(0, l.For("k"))
			s.refuses(time.Hour, l.For("k"))
			s.must(l.Reset(s.Context(), "k"))
		}
	})},
	{"only a failure that fills the key locks it", func(s *scene) {
		k := s.key(counted(lockout(sliding(2, time.Minute), time.Hour)))
		s.report(s.allows(1, k), engine.Failure)
		running := s.allows(0, k)
		s.refuses(time.Minute, k)
		s.report(running, engine.Success)
		s.report(s.allows(0, k), engine.Failure)
		s.refuses(time.Hour, k)
	}},
	{"failures that overlap climb one step", func(s *scene) {
		k := s.key(counted(lockout(sliding(2, time.Minute), time.Hour, day)))
		first, second := s.allows(1, k), s.allows(0, k)
		s.report(first, engine.Failure)
		s.report(second, engine.Failure)
		s.refuses(time.Hour, k)
	}},
	{"a success can clear the key", func(s *scene) {
		k := s.key(counted(sliding(3, time.Minute)))
		s.report(s.allows(2, k), engine.Failure)
		s.report(s.allows(1, k), engine.Cleared)
		s.allows(2, k)
	}},
	{"a shadow rule changes nothing but itself", func(s *scene) {
		live, trial := s.key(sliding(3, time.Minute)), s.key(shadow(lockout(sliding(1, time.Second), time.Hour)))
		s.allows(2, live, trial)
		if v := s.allows(1, live, trial).Checks[1].Verdict; v.Allowed || !v.LockStarted {
			s.Errorf("the shadow rule should have refused and locked: %+v", v)
		}
		s.allows(0, live, trial)
		s.refuses(time.Minute, live, trial)
	}},
	{"a shadow rule does not spend on a refused request", func(s *scene) {
		live, trial := s.key(sliding(1, time.Minute)), s.key(shadow(sliding(5, time.Minute)))
		s.admits(1, 3, 0, live, trial)
		s.allows(3, trial)
	}},
}
