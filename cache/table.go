package cache

import (
	"fmt"

	"github.com/stint/stint"
	"github.com/stint/stint/internal/kv"
	"github.com/stint/stint/internal/memkv"
	"github.com/stint/stint/internal/store"
)

// openTable keeps a cache and a counter of one name apart by what they are.
func openTable(s stint.Store, what, name string, maxBytes int64) (kv.Table, error) {
	if name == "" {
		return nil, fmt.Errorf("a %s needs a name", what)
	}
	switch backend := store.BackendOf(s).(type) {
	case memkv.Host:
		return memkv.Open(backend, what+" "+name, maxBytes), nil
	case interface{ Table(name string) kv.Table }:
		return backend.Table(what + " " + name), nil
	}
	return nil, fmt.Errorf("the %s %q needs a store, such as memstore.New()", what, name)
}
