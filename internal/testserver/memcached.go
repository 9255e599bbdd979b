package testserver

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Memcached starts a memcached server, with any further arguments.
func Memcached(t T, extraArgs ...string) *Server {
	t.Helper()
	return start(t, kind{
		scheme:  "memcached",
		program: "memcached",
		args: func(port string) []string {
			args := []string{"-l", "127.0.0.1", "-p", port, "-U", "0", "-P", "pid"}
			if os.Geteuid() == 0 {
				// Root must name a user, and a change of user would undo dieWithParent.
				args = append(args, "-u", "root")
			}
			return append(args, extraArgs...)
		},
		ready: memcachedReady,
	})
}

// memcachedReady looks for the pid file, which is written once the port is bound.
func memcachedReady(s *Server) bool {
	pid, _ := os.ReadFile(filepath.Join(s.dir, "pid"))
	return strings.TrimSpace(string(pid)) == strconv.Itoa(s.cmd.Process.Pid)
}
