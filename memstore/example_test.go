package memstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/memstore"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "limits.state")

	program := func() error {
		store, err := memstore.Open(path, memstore.SaveEvery(10*time.Second))
		if err != nil {
			return err
		}
		defer store.Close() // saves, so it comes after the server's shutdown

		sms, err := stint.New(store, "sms", stint.Sliding(2, 24*time.Hour))
		if err != nil {
			return err
		}
		d, err := sms.Allow(context.Background(), "+12025550142")
		fmt.Println(d.Allowed, d.Remaining)
		return err
	}
	for range 3 {
		if err := program(); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// true 1
	// true 0
	// false 0
}
