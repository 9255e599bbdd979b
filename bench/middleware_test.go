package main

import (
	"errors"
	"net/http"
	"testing"
)

func TestMiddlewaresLimitEachAddress(t *testing.T) {
	for _, m := range middlewares() {
		s := newSite(2, "/")
		h, stop, err := m.open(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.served++ }))
		if err != nil {
			t.Fatal(err)
		}
		s.handler = h
		s.visit(visitLimit + 5)
		// httprate's estimate may be one off if the hour turns meanwhile.
		if s.served < 2*visitLimit || s.served > 2*(visitLimit+1) || !errors.Is(s.verify(), errRefused) {
			t.Errorf("%s served %d requests of two clients, on a limit of %d", m.name, s.served, visitLimit)
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	}
}
