package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/stint/stint/internal/receipt"
	"github.com/stint/stint/internal/rules"
	"github.com/stint/stint/internal/server"
	"github.com/stint/stint/internal/service"
	"github.com/stint/stint/internal/store"
)

// tokenVariable has no flag, which any user of the machine could read.
const tokenVariable = "STINT_TOKEN" //nolint:gosec // a variable's name

// A decider is a policy that programs and gateways ask.
type decider struct {
	spec   *rules.Spec
	counts store.Store
	drain  time.Duration
	logger *slog.Logger
}

func (d decider) serve(ctx context.Context, listener net.Listener) error {
	set, err := rules.Compile(d.spec, d.counts)
	if err != nil {
		return err
	}
	receipts, err := receipt.NewBook(d.counts, d.logger, time.Now)
	if err != nil {
		return err
	}
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	handler := service.New(set, service.Config{Token: token, Receipts: receipts, Logger: d.logger})
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && token == "" {
		d.logger.Warn(tokenVariable + " is not set, so whoever can reach this address can spend anyone's limit; set it, or listen on 127.0.0.1")
	}
	srv := server.Server{Handler: handler, Logger: d.logger, Drain: d.drain}
	d.logger.Info("listening", "address", listener.Addr().String(), "as", "decision service", "rules", len(d.spec.Rules))
	return srv.Serve(ctx, listener)
}
