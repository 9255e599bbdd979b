package testserver

import (
	"os"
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
		ready: wrotePid,
	})
}

// wrotePid looks for the pid file, which is written once the port is bound.
func wrotePid(s *Server) bool {
	return strings.TrimSpace(s.read("pid")) == strconv.Itoa(s.cmd.Process.Pid)
}
