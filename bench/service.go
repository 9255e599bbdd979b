package main

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/stint/stint/internal/algo"
	"github.com/stint/stint/internal/receipt"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
	"github.com/stint/stint/internal/service"
	"github.com/stint/stint/internal/testserver"
	"github.com/stint/stint/memstore"
)

func serviceGroup() group {
	return group{
		name: "service", title: "The decision service under wrk, on the memory store",
		comparisons: []comparison{
			askingBy("checks", "By rule name", `{"checks":[{"rule":"api","key":["10.0.%d.%d"],"cost":1}]}`),
			askingBy("request", "By request", `{"request":{"method":"GET","url":"/api/items?page=2","ip":"10.0.%d.%d","headers":{"Accept":"*/*"}}}`),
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

func askingBy(name, title, body string) comparison {
	ask := load{script: fmt.Sprintf(askScript, body)}
	under := func(start func(testserver.T) string) func(scale) (float64, error) {
		return func(s scale) (float64, error) {
			return withServers(func(t testserver.T) (float64, error) { return ask.rate(t, start(t)+"/v1/decide", s) })
		}
	}
	return comparison{name, title, requestRate, []contender{
		{"Stint", true, under(startService)},
		{"net/http, reading the body and writing a fixed answer", false, under(startFixedAnswer)},
	}}
}

func startService(t testserver.T) string {
	counts := memstore.New()
	t.Cleanup(func() { _ = counts.Close() })
	set, err := rules.Compile(&rules.Spec{Rules: []rules.Rule{{
		Name:  "api",
		Key:   []rules.Part{{Source: request.Source{Kind: request.IP}}},
		Limit: algo.Limit{Kind: algo.Sliding, N: 1_000_000, Period: time.Minute},
	}}}, counts)
	if err != nil {
		t.Fatalf("%v", err)
	}
	receipts, err := receipt.NewBook(counts, slog.Default(), time.Now)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return serveAsStint(t, service.New(set, service.Config{Receipts: receipts, Logger: slog.Default()}))
}

func startFixedAnswer(t testserver.T) string {
	answer := []byte(`{"allowed":true}` + "\n")
	return serveBare(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // wrk reports what fails
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}))
}
