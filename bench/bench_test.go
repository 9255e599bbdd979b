package main

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestEveryComparisonRuns(t *testing.T) {
	var out strings.Builder
	if err := run(&out, io.Discard, groups(), plan{rounds: 1, scale: 0.001}); err != nil {
		t.Fatal(err)
	}
	for _, g := range groups() {
		for _, c := range g.comparisons {
			if !strings.Contains(out.String(), c.title) {
				t.Errorf("%s is missing from\n%s", g.nameOf(c), &out)
			}
		}
	}
}

// A contender that admitted everything would be fast for the wrong reason.
func TestMemoryLimitersLimit(t *testing.T) {
	for _, l := range append(stintLimiters(), peerLimiters()...) {
		allow, stop, err := l.open(5)
		if err != nil {
			t.Fatal(err)
		}
		admitted := 0
		for range 10 {
			if allow("a") {
				admitted++
			}
		}
		if admitted != 5 || !allow("b") {
			t.Errorf("%s admitted %d of 10 hits on a limit of 5, or refused another key", l.name, admitted)
		}
		if _, err := speed(2, hotKeyTraffic)(allow, 0.001); !errors.Is(err, errRefused) {
			t.Errorf("%s: timing refused hits gave %v, want an error", l.name, err)
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	}
}

func TestTableShowsMediansAndLeadOverBestPeer(t *testing.T) {
	scoring := func(name string, figures ...float64) contender {
		return contender{name, name == "us", func(scale) (figure float64, _ error) {
			figure, figures = figures[0], figures[1:]
			return figure, nil
		}}
	}
	field := func() []contender {
		return []contender{scoring("us", 90, 10, 5), scoring("a", 40, 40, 40), scoring("b", 1, 25, 30)}
	}
	all := []group{{name: "g", title: "G", comparisons: []comparison{
		{"x-time", "Time", nanoseconds, field()},
		{"x-rate", "Rate", unit{"%.0f/s", true}, field()},
		{"y", "Left out", nanoseconds, field()},
	}}}
	var out strings.Builder
	if err := run(&out, io.Discard, all, plan{only: "g/x", rounds: 3, scale: 1}); err != nil {
		t.Fatal(err)
	}
	const want = `### G

| | Time | Rate |
|---|--:|--:|
| us | 10 ns (2.50×) | 10/s (0.25×) |
| a | 40 ns | 40/s |
| b | 25 ns | 25/s |
`
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
	if strings.Contains(out.String(), "Peers") {
		t.Errorf("a group without peers lists some:\n%s", &out)
	}
	if err := run(&out, io.Discard, all, plan{only: "z"}); err == nil || !strings.Contains(err.Error(), "g/x-time") {
		t.Errorf("an unknown name gave %v, want the known ones listed", err)
	}
}
