package harness

import (
	"fmt"
	"os"
	"testing"
)

// Self is Main for the tests of another program. The test binary stands in for
// stint, and runs main when a test starts it, so nothing is built twice.
func Self(m *testing.M, main func()) int {
	const child = "HARNESS_RUN_MAIN"
	if os.Getenv(child) != "" {
		main()
		return 0
	}
	var err error
	if binary, err = os.Executable(); err == nil {
		err = os.Setenv(child, "1")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}
