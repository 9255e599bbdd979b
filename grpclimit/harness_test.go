package grpclimit_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/stint/stint"
	"github.com/stint/stint/grpclimit"
	"github.com/stint/stint/memstore"
)

const (
	ok        = codes.OK
	exhausted = codes.ResourceExhausted
)

// A rig is a real server on loopback, a client, and a store whose clock stands
// still. The server's handlers end with the code that the metadata "answer" names.
type rig struct {
	healthpb.UnimplementedHealthServer
	t       *testing.T
	store   stint.Store
	elapsed atomic.Int64
	client  healthpb.HealthClient
	handled atomic.Int64
	during  func(context.Context) // runs in each handler
	ended   chan struct{}         // gets a value once a call has left the interceptor
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, during: func(context.Context) {}, ended: make(chan struct{}, 1000)}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	store := memstore.New(memstore.Clock(func() time.Time { return start.Add(time.Duration(r.elapsed.Load())) }))
	t.Cleanup(func() { store.Close() })
	r.store = store
	return r
}

func (r *rig) limiter(name string, limit stint.Limit, opts ...stint.Option) *stint.Limiter {
	r.t.Helper()
	l, err := stint.New(r.store, name, limit, opts...)
	if err != nil {
		r.t.Fatal(err)
	}
	return l
}

func (r *rig) hourly(n int64, opts ...stint.Option) *stint.Limiter {
	return r.limiter("hourly", stint.Sliding(n, time.Hour), opts...)
}

func (r *rig) serve(guard *grpclimit.Interceptor, opts ...grpc.DialOption) {
	r.t.Helper()
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(r.watchUnary, guard.Unary),
		grpc.ChainStreamInterceptor(r.watchStream, guard.Stream),
	)
	healthpb.RegisterHealthServer(server, r)
	client, stop := connect(server, opts...)
	r.t.Cleanup(stop)
	r.client = client
}

// connect runs server on loopback, and returns a client of its health service.
func connect(server *grpc.Server, opts ...grpc.DialOption) (_ healthpb.HealthClient, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		panic(err)
	}
	return healthpb.NewHealthClient(conn), func() {
		conn.Close()
		server.Stop()
	}
}

func (r *rig) watchUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
	defer r.end(&err)
	return next(ctx, req)
}

func (r *rig) watchStream(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
	defer r.end(&err)
	return next(srv, stream)
}

func (r *rig) end(err *error) {
	if recover() != nil {
		*err = status.Error(codes.DataLoss, "the handler panicked")
	}
	r.ended <- struct{}{}
}

func (r *rig) handle(ctx context.Context) error {
	r.handled.Add(1)
	r.during(ctx)
	answer := metadata.ValueFromIncomingContext(ctx, "answer")
	if answer == nil {
		return nil
	}
	switch answer[0] {
	case "panic":
		panic("as asked")
	case "timeout":
		return context.DeadlineExceeded
	}
	code, _ := strconv.Atoi(answer[0])
	return status.Error(codes.Code(code), "as asked")
}

func (r *rig) Check(ctx context.Context, _ *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return &healthpb.HealthCheckResponse{}, r.handle(ctx)
}

func (r *rig) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	for range 3 {
		if err := stream.Send(&healthpb.HealthCheckResponse{}); err != nil {
			return err
		}
	}
	return r.handle(stream.Context())
}

// A caller makes one call, to its end, with pairs of metadata.
type caller func(ctx context.Context, r *rig, pairs ...string) error

func unary(ctx context.Context, r *rig, pairs ...string) error {
	_, err := r.client.Check(metadata.AppendToOutgoingContext(ctx, pairs...), &healthpb.HealthCheckRequest{})
	return err
}

func stream(ctx context.Context, r *rig, pairs ...string) error {
	s, err := r.client.Watch(metadata.AppendToOutgoingContext(ctx, pairs...), &healthpb.HealthCheckRequest{})
	for err == nil {
		_, err = s.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func bothKinds(t *testing.T, test func(*testing.T, *rig, caller)) {
	t.Run("unary", func(t *testing.T) { test(t, newRig(t), unary) })
	t.Run("stream", func(t *testing.T) { test(t, newRig(t), stream) })
}

func (r *rig) want(code codes.Code, call caller, pairs ...string) *status.Status {
	r.t.Helper()
	err := call(r.t.Context(), r, pairs...)
	if status.Code(err) != code {
		r.t.Errorf("with %q got %v, want %v", pairs, err, code)
	}
	return status.Convert(err)
}

// details returns the wait and the rules that a refusal tells of.
func details(refusal *status.Status) (wait time.Duration, rules []string) {
	for _, detail := range refusal.Details() {
		switch d := detail.(type) {
		case *errdetails.RetryInfo:
			wait = d.GetRetryDelay().AsDuration()
		case *errdetails.QuotaFailure:
			for _, v := range d.GetViolations() {
				rules = append(rules, v.GetQuotaId())
			}
		}
	}
	return wait, rules
}
