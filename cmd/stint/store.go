package main

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"github.com/stint/stint/internal/notation"
	"github.com/stint/stint/internal/store"
	"github.com/stint/stint/memstore"
)

type storeFlags struct {
	url     string // may hold a password, so no message repeats it
	maxKeys int
}

type openStore interface {
	store.Store
	io.Closer
}

func (f *storeFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "store", "memory", "`STORE` that keeps count: memory")
	parsedVar(flags, &f.maxKeys, parseMaxKeys, "max-keys", "1000000", "most keys, `N`, to hold in memory")
}

func (f *storeFlags) open(logger *slog.Logger) (openStore, error) {
	if name := strings.TrimSuffix(strings.TrimSpace(f.url), "://"); !strings.EqualFold(name, "memory") {
		return nil, errors.New("--store: unknown store; use memory")
	}
	return memstore.New(memstore.MaxKeys(f.maxKeys), memstore.Logger(logger)), nil
}

func parseMaxKeys(text string) (int, error) {
	n, err := notation.ParseCount(text)
	if err != nil || n < 1 || n > 1e9 {
		return 0, errors.New("use a whole number from 1 to 1,000,000,000")
	}
	return int(n), nil
}
