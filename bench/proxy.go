package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/stint/stint/internal/testserver"
)

func proxyGroup() group {
	passing := crowd{stint: "1000000/minute", nginx: "1000000r/s", burst: "burst=1000000 nodelay"}
	refusing := crowd{stint: "1/hour", nginx: "1r/m", refused: true}
	st := new(stage)
	return group{
		name: "proxy", title: "The proxy under wrk, with three rules on the memory store",
		slices: loadSlices, stage: st,
		comparisons: []comparison{
			passing.comparison(st, "passing", "Passing", "httputil.ReverseProxy, with no limit", startBareProxy),
			refusing.comparison(st, "refusing", "Refusing", "net/http, writing a fixed 429", startBareRefusal),
		},
	}
}

// A crowd is requests from 1,000 clients, and the tightest of three limits on them.
type crowd struct {
	stint, nginx, burst string
	refused             bool // all but each client's first
}

const clientsScript = `
local calls, i = {}, 0
function init()
	for n = 0, 999 do
		calls[n] = wrk.format("GET", "/api/items?page=2", {["X-Forwarded-For"] = string.format("10.0.%d.%d", n / 256, n % 256), ["X-Api-Key"] = "key-" .. n})
	end
end
function request()
	i = (i + 1) % 1000
	return calls[i]
end`

// A frontStarter starts something before the app at an address, and returns its URL.
type frontStarter func(t testserver.T, app string) string

func (c crowd) comparison(st *stage, name, title, bareName string, bare frontStarter) comparison {
	under := func(start frontStarter) func(scale) (float64, error) {
		return load{script: clientsScript, refused: c.refused}.on(st, func(t testserver.T) string {
			return start(t, testserver.NginxWith(t, appBlock).Addr)
		})
	}
	return comparison{name, title, requestRate, []contender{
		{"Stint", true, under(c.startStint())},
		{"Stint with --admin", true, under(c.startStint("--admin", "127.0.0.1:0"))},
		{bareName, false, under(bare)},
		{"nginx limit_req, one worker", true, under(c.startNginx)}, // so that every ratio is to the bare server
	}}
}

// The app costs as little as one can, so that it hides little of the proxies' cost.
const appBlock = `
keepalive_requests 100000000;
server {
    listen ADDRESS;
    access_log off;
    return 200 "ok";
}`

const proxyPolicy = `
trusted_proxies: [127.0.0.1]
rules:
  - {name: client, key: ip, limit: %s}
  - {name: api, match: {path: /api/*}, key: header.X-Api-Key, limit: 1000000/minute, algorithm: bucket}
  - {name: site, limit: 1000000000/minute, algorithm: fixed}
`

func (c crowd) startStint(flags ...string) frontStarter {
	return func(t testserver.T, app string) string {
		return serveStint(t, fmt.Sprintf(proxyPolicy, c.stint), append([]string{"--upstream", app}, flags...)...)
	}
}

const limitReqBlock = `
keepalive_requests 100000000;
limit_req_zone $http_x_forwarded_for zone=client:10m rate=%s;
limit_req_zone $http_x_api_key zone=api:10m rate=1000000r/s;
limit_req_zone $server_port zone=site:1m rate=1000000r/s;
upstream app {
    server %s;
    keepalive 128;
    keepalive_requests 100000000;
}
server {
    listen ADDRESS;
    access_log off;
    location /api/ {
        limit_req zone=client %s;
        limit_req zone=api burst=1000000 nodelay;
        limit_req zone=site burst=1000000 nodelay;
        limit_req_status 429;
        limit_req_log_level info;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        proxy_pass http://app;
    }
}`

func (c crowd) startNginx(t testserver.T, app string) string {
	return testserver.NginxWith(t, fmt.Sprintf(limitReqBlock, c.nginx, app, c.burst)).URL()
}

// startBareProxy keeps its connections to the app and pools its buffers, as Stint does.
func startBareProxy(t testserver.T, app string) string {
	target := &url.URL{Scheme: "http", Host: app}
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return serveBare(t, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
		},
		Transport:  transport,
		BufferPool: new(bufferPool),
		// wrk hangs up on its last requests, and reports any other failure.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
}

type bufferPool struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }

func startBareRefusal(t testserver.T, _ string) string {
	return serveBare(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, "Too many requests.\n") // wrk reports what fails
	}))
}
