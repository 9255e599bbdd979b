package memory

import "github.com/stint/stint/internal/algo"

// A slot holds a key's state in three words:
//
//	                   until           amount     aux
//	fixed, calendar    Window.End      Spent
//	bucket             Debt.Full       Rem        Rate
//	the logs           the log's end   its units  see below
//
// A sliding log of one entry needs no more than that.
type slot struct {
	tag                tag
	until, amount, aux int64
}

// An extra is what few keys have, and so has no room in a slot.
type extra struct {
	lock   algo.Lock
	credit algo.Credit
}

// The parts of a log's aux. The last two let a sliding hit that joins the newest
// entry touch nothing but the slot.
const (
	placeBits = 1<<32 - 1 // its place in shard.logs, plus one
	oneJoined = 1 << 32   // from here up, the units that have joined since the log was read
	noJoining = 1 << 62   // the oldest entry may expire meanwhile, or the count is full
)

func hasLog(kind algo.Kind) bool {
	return kind == algo.Sliding || kind == algo.Distinct || kind == algo.Concurrent
}

func (s *slot) logPlace(kind algo.Kind) (int, bool) {
	place := int(s.aux&placeBits) - 1
	return place, place >= 0 && hasLog(kind)
}

func (s *slot) moveLog(place int) { s.aux = s.aux&^placeBits | int64(place+1) }

// setLog notes where the log lies, once until is its end.
func (s *slot) setLog(place int, log algo.Log, period int64) {
	s.aux = int64(place + 1)
	if log[0].Until < s.until-period {
		s.aux |= noJoining
	}
}

func (s *slot) canJoin() bool { return s.aux < noJoining-oneJoined }

// join adds a unit to the newest entry, and returns the units in use.
func (s *slot) join() int64 {
	if s.aux != 0 {
		s.aux += oneJoined
	}
	s.amount++
	return s.amount
}

// logAt returns a slot's log, up to date and with room for one more entry.
func (sh *shard) logAt(s *slot, place int) algo.Log {
	log := sh.logs[place]
	if len(log) == cap(log) {
		log = grown(log)
		sh.logs[place] = log
	}
	if joined := s.aux % noJoining / oneJoined; joined > 0 {
		log[len(log)-1].Units += joined
		s.aux -= joined * oneJoined
	}
	return log
}

// load reads a slot, which may be nil, into a zero state. A log is the shard's
// own, or else lies in buf; either way it has room for one more entry.
func (sh *shard) load(state *algo.State, s *slot, kind algo.Kind, buf *[2]algo.Entry) {
	state.Log = buf[:0]
	if s == nil {
		return
	}
	if s.tag&hasExtra != 0 {
		e := sh.extras[s.tag&^hasExtra]
		state.Lock, state.Credit = e.lock, e.credit
	}

	switch place, placed := s.logPlace(kind); {
	case kind == algo.Bucket:
		state.Debt = algo.Debt{Full: s.until, Rem: s.amount, Rate: s.aux}
	case !hasLog(kind):
		state.Window = algo.Window{End: s.until, Spent: s.amount}
	case placed:
		state.Log = sh.logAt(s, place)
	case s.amount > 0:
		state.Log = append(state.Log, algo.Entry{Until: s.until, Units: s.amount})
	}
}

// scratch returns a buffer for loading one key at a time.
func (sh *shard) scratch() *[2]algo.Entry {
	if sh.spare == nil {
		sh.spare = new([2]algo.Entry)
	}
	return sh.spare
}

// grown copies a log into more room. It pauses at the most that a large sliding
// limit needs, to keep that within 1 KiB.
func grown(log algo.Log) algo.Log {
	const slotted = algo.Slots + 4
	room := 2 * len(log)
	if len(log) < slotted {
		room = min(2*room, slotted)
	}
	return append(make(algo.Log, 0, room), log...)
}

// save writes back a state that load gave.
func (sh *shard) save(s *slot, state *algo.State, limit *algo.Limit, now int64) {
	switch {
	case limit.Kind == algo.Bucket:
		s.until, s.amount, s.aux = state.Debt.Full, state.Debt.Rem, state.Debt.Rate
	case hasLog(limit.Kind):
		sh.saveLog(s, state.Log, limit)
	default:
		s.until, s.amount = state.Window.End, state.Window.Spent
	}

	if now >= max(state.Lock.Forget, state.Credit.Until) {
		sh.releaseExtra(s)
		return
	}
	if sh.extras == nil {
		sh.extras = map[tag]extra{}
	}
	sh.extras[s.tag&^hasExtra] = extra{lock: state.Lock, credit: state.Credit}
	s.tag |= hasExtra
}

func (sh *shard) saveLog(s *slot, log algo.Log, limit *algo.Limit) {
	s.until, s.amount = 0, log.Units()
	if len(log) == 0 {
		sh.releaseLog(s, limit.Kind)
		return
	}
	s.until = log[len(log)-1].Until

	// A key that has needed a place keeps it, or a client near its limit would
	// allocate on every other hit.
	place, placed := s.logPlace(limit.Kind)
	switch {
	case placed:
		sh.logs[place] = log
	case len(log) == 1 && limit.Kind == algo.Sliding:
		return
	default:
		place = sh.placeLog(grown(log))
	}
	s.setLog(place, log, limit.Span())
}

func (sh *shard) placeLog(log algo.Log) int {
	last := len(sh.free) - 1
	if last < 0 {
		sh.logs = append(sh.logs, log)
		return len(sh.logs) - 1
	}
	place := int(sh.free[last])
	sh.free, sh.logs[place] = sh.free[:last], log
	return place
}

// release frees what a slot holds outside itself.
func (sh *shard) release(s *slot, kind algo.Kind) {
	sh.releaseLog(s, kind)
	sh.releaseExtra(s)
}

func (sh *shard) releaseLog(s *slot, kind algo.Kind) {
	if place, ok := s.logPlace(kind); ok {
		sh.logs[place], s.aux = nil, 0
		sh.free = append(sh.free, int32(place))
	}
}

func (sh *shard) releaseExtra(s *slot) {
	if s.tag&hasExtra != 0 {
		s.tag &^= hasExtra
		delete(sh.extras, s.tag)
	}
}

// expires is algo.State.Expires without loading the state.
func (sh *shard) expires(s *slot, kind algo.Kind) int64 {
	end := s.until
	if kind == algo.Bucket && s.amount > 0 {
		end++
	}
	if s.tag&hasExtra != 0 {
		e := sh.extras[s.tag&^hasExtra]
		end = max(end, e.lock.Forget, e.credit.Until)
	}
	return end
}
