package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/stint/stint"
	"github.com/stint/stint/redisstore"
)

// Three instances of a program share a limit of two logins a minute.
func Example() {
	instance := func() bool {
		store, err := redisstore.Open(os.Getenv("REDIS_URL"), redisstore.Prefix("shop"), redisstore.Timeout(time.Second))
		if err != nil {
			log.Fatal(err)
		}
		defer store.Close()

		logins, err := stint.New(store, "login", stint.Sliding(2, time.Minute))
		if err != nil {
			log.Panic(err)
		}
		decision, err := logins.Allow(context.Background(), "alice")
		if err != nil {
			log.Panic(err)
		}
		return decision.Allowed
	}
	fmt.Println(instance(), instance(), instance())
	// Output: true true false
}
