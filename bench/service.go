package main

import (
	"fmt"
	"io"
	"net/http"

	"github.com/stint/stint/internal/testserver"
)

func serviceGroup() group {
	st := new(stage)
	return group{
		name: "service", title: "The decision service under wrk, on the memory store",
		slices: loadSlices, stage: st,
		comparisons: []comparison{
			askingBy(st, "checks", "By rule name", `{"checks":[{"rule":"api","key":["10.0.%d.%d"],"cost":1}]}`),
			askingBy(st, "request", "By request", `{"request":{"method":"GET","url":"/api/items?page=2","ip":"10.0.%d.%d","headers":{"Accept":"*/*"}}}`),
		},
	}
}

// The calls are made up beforehand, for 10,000 keys, so that wrk's own work
// does not blur the difference.
const askScript = `
local calls, i = {}, 0
function init()
	for n = 0, 9999 do
		calls[n] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, string.format(%q, n / 256, n %% 256))
	end
end
function request()
	i = (i + 1) %% 10000
	return calls[i]
end`

func askingBy(st *stage, name, title, body string) comparison {
	ask := load{script: fmt.Sprintf(askScript, body)}
	under := func(start func(testserver.T) string) func(scale) (float64, error) {
		return ask.on(st, func(t testserver.T) string { return start(t) + "/v1/decide" })
	}
	return comparison{name, title, requestRate, []contender{
		{"Stint", true, under(startService)},
		{"net/http, reading the body and writing a fixed answer", false, under(startFixedAnswer)},
	}}
}

func startService(t testserver.T) string {
	return serveStint(t, "rules: [{name: api, key: ip, limit: 1000000/minute}]")
}

func startFixedAnswer(t testserver.T) string {
	answer := []byte(`{"allowed":true}` + "\n")
	return serveBare(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // wrk reports what fails
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}))
}
