package cache_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAProgramCompilesOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]struct{ imports, never []string }{
		"a limiter": {
			[]string{"..", "../memstore", "../redisstore", "../memcachestore", "../httplimit", "../policy"},
			[]string{"bbolt", "stint/cache", "memkv", "rediskv", "memcachekv", "queue", "drain"},
		},
		"a cache in memory":    {[]string{".", "../memstore"}, []string{"rueidis", "gomemcache"}},
		"a cache on Redis":     {[]string{".", "../redisstore"}, []string{"gomemcache"}},
		"a cache on memcached": {[]string{".", "../memcachestore"}, []string{"rueidis"}},
	} {
		deps, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, program.imports...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, deps)
		}
		for _, unwanted := range program.never {
			if strings.Contains(string(deps), unwanted) {
				t.Errorf("%s compiles %s", name, unwanted)
			}
		}
	}
}
