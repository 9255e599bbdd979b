package memcachestore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/memcachestore"
)

func Example() {
	// For instance memcached://cache1,cache2
	store, err := memcachestore.Open(os.Getenv("MEMCACHED_URL"), memcachestore.Prefix("shop"), memcachestore.Timeout(2*time.Second))
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	logins, err := stint.New(store, "logins", stint.Sliding(2, time.Minute))
	if err != nil {
		log.Panic(err)
	}
	for range 3 {
		d, err := logins.Allow(context.Background(), "alice")
		if err != nil {
			log.Panic(err)
		}
		fmt.Println("allowed:", d.Allowed, "degraded:", d.Degraded)
	}
	// Output:
	// allowed: true degraded: false
	// allowed: true degraded: false
	// allowed: false degraded: false
}
