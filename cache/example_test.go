package cache_test

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/stint/stint/cache"
	"github.com/stint/stint/memstore"
)

func Example() {
	ctx, store := context.Background(), memstore.New()

	type Prize struct{ Name string }
	prizes, err := cache.New[Prize](store, "prizes")
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		first, err := prizes.Add(ctx, "ada", Prize{Name: "teapot"}, cache.Day)
		fmt.Println(first, err) // true, then false
	}

	fmt.Println(prizes.Get(ctx, "ada"))
	_, err = prizes.Get(ctx, "bob")
	fmt.Println(errors.Is(err, cache.ErrMiss))
	// Output:
	// true <nil>
	// false <nil>
	// {teapot} <nil>
	// true
}

func ExampleCounter() {
	ctx, store := context.Background(), memstore.New()

	draws, err := cache.NewCounter(store, "draws")
	if err != nil {
		log.Fatal(err)
	}
	count, err := draws.Increment(ctx, "ada", cache.Week)

	fmt.Println(count, err)
	// Output: 1 <nil>
}

func ExampleCache_GetOrLoad() {
	ctx, store := context.Background(), memstore.New()
	cities, err := cache.New[string](store, "cities")
	if err != nil {
		log.Fatal(err)
	}
	selectCity := func(_ context.Context, account string) (string, error) {
		fmt.Println("reading the database for", account)
		return "London", nil
	}

	for range 2 {
		city, err := cities.GetOrLoad(ctx, "ada", time.Hour, func(ctx context.Context) (string, error) {
			return selectCity(ctx, "ada")
		})
		fmt.Println(city, err)
	}
	// Output:
	// reading the database for ada
	// London <nil>
	// London <nil>
}

func ExampleCache_WriteThrough() {
	ctx, store := context.Background(), memstore.New()
	cities, err := cache.New[string](store, "cities")
	if err != nil {
		log.Fatal(err)
	}
	updateCity := func(ctx context.Context, account, city string) error {
		cached, err := cities.Get(ctx, account)
		fmt.Println("saving", city, "while readers already see", cached)
		return err
	}

	err = cities.WriteThrough(ctx, "ada", "Turin", time.Hour, func(ctx context.Context) error {
		return updateCity(ctx, "ada", "Turin")
	})
	fmt.Println(err)
	// Output:
	// saving Turin while readers already see Turin
	// <nil>
}

func ExampleCodec() {
	ctx, store := context.Background(), memstore.New()

	type Session struct {
		User string `xml:"user,attr" json:"-"`
	}
	sessions, err := cache.New[Session](store, "sessions", cache.Codec(xml.Marshal, xml.Unmarshal))
	if err != nil {
		log.Fatal(err)
	}
	if err := sessions.Set(ctx, "7f3a", Session{User: "ada"}, time.Hour); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sessions.Get(ctx, "7f3a"))
	// Output: {ada} <nil>
}
