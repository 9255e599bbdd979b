package redisconn

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/redis/rueidis"
)

const (
	bufferBytes = 64 << 10

	// idleWait is the least that a reply to rueidis's own PING may take before it
	// gives up the connection.
	idleWait = time.Second
)

func (t *target) options(timeout time.Duration, s *sockets) (rueidis.ClientOption, error) {
	config, err := t.tlsConfig()
	dialer := net.Dialer{Timeout: timeout, KeepAlive: rueidis.DefaultTCPKeepAlive}
	options := rueidis.ClientOption{
		InitAddress:       slices.Clone(t.addrs),
		Username:          t.user,
		Password:          t.password,
		SelectDB:          t.db,
		TLSConfig:         config,
		Dialer:            dialer,
		DialCtxFn:         s.dial,
		ForceSingleClient: t.topology == standalone,
		ConnWriteTimeout:  max(2*timeout, idleWait),
		ClientSetInfo:     rueidis.DisableClientSetInfo,
		DisableRetry:      true,
		DisableCache:      true, // so RESP2 will do, and an ACL user needs no CLIENT TRACKING

		// Redis runs on one core, which does least for one deep pipeline.
		PipelineMultiplex:   -1,
		ReadBufferEachConn:  bufferBytes,
		WriteBufferEachConn: bufferBytes,
	}
	if t.topology == sentinel {
		options.Sentinel = rueidis.SentinelOption{
			MasterSet: t.master,
			Username:  t.sentinelUser,
			Password:  t.sentinelPassword,
			TLSConfig: config,
			Dialer:    dialer,

			TopologyRefreshInterval: surveyEvery, // in case the news of a failover is missed
		}
	}
	return options, err
}

var errSentinel = errors.New("the server is a sentinel")

// connect makes one try. A lone address that proves to be a node of a cluster
// gives a client of that cluster.
func connect(ctx context.Context, options rueidis.ClientOption) (rueidis.Client, error) {
	client, err := rueidis.NewClient(options)
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	if !options.ForceSingleClient {
		return client, nil
	}

	// Left to guess, rueidis would believe any proxy that answers CLUSTER SLOTS.
	ctx, cancel := context.WithTimeout(ctx, options.Dialer.Timeout)
	defer cancel()
	reply := client.Do(ctx, client.B().Hello().Build())
	if err := reply.NonRedisError(); err != nil {
		client.Close()
		return nil, err
	}
	hello, _ := reply.AsMap() // a server too old for this counts as standalone
	mode := hello["mode"]
	switch text, _ := mode.ToString(); text {
	case "cluster":
		client.Close()
		options.ForceSingleClient = false
		return connect(ctx, options)
	case "sentinel":
		client.Close()
		return nil, errSentinel
	}
	return client, nil
}
