package testserver

// Stint starts a built binary as a proxy or a decision service, for a benchmark.
func Stint(t T, binary string, flags ...string) *Server {
	t.Helper()
	return start(t, kind{
		scheme:  "http",
		program: binary,
		args: func(port string) []string {
			return append([]string{"serve", "--listen", "127.0.0.1:" + port}, flags...)
		},
		ready: logged("msg=listening"),
	})
}
