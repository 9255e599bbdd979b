package redisstore

import (
	"context"

	"github.com/redis/rueidis"
)

// QueueScript implements queue.Scripter, without importing it into every limiter.
func (d *driver) QueueScript(source string) func(ctx context.Context, keys, args []string) ([]string, error) {
	script := rueidis.NewLuaScript(source)
	return func(ctx context.Context, keys, args []string) (reply []string, err error) {
		err = d.do(func(client rueidis.Client) (err error) {
			reply, err = script.Exec(ctx, client, keys, args).AsStrSlice()
			return err
		})
		return reply, err
	}
}
