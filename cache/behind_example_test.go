package cache_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/stint/stint/cache"
	"github.com/stint/stint/memstore"
)

func ExampleCache_WriteBehind() {
	ctx, store := context.Background(), memstore.New()
	defer store.Close()
	cities, err := cache.New[string](store, "cities")
	if err != nil {
		log.Panic(err)
	}
	dir, err := os.MkdirTemp("", "cities")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	table := map[string]cache.Write[string]{} // stands for the database
	selectCity := func(context.Context) (string, error) { return table["ada"].Value, nil }

	save := func(_ context.Context, batch []cache.Write[string]) error {
		for _, write := range batch {
			if write.Version > table[write.Key].Version {
				table[write.Key] = write
			}
		}
		return nil
	}
	behind, err := cities.WriteBehind(save, cache.QueueFile(filepath.Join(dir, "cities.queue")))
	if err != nil {
		log.Panic(err)
	}

	if err := behind.Set(ctx, "ada", "London", cache.Day); err != nil {
		log.Panic(err)
	}
	fmt.Println(behind.GetOrLoad(ctx, "ada", cache.Day, selectCity))

	if err := behind.Close(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println("saved", table["ada"].Value)
	// Output:
	// London <nil>
	// saved London
}
