// Package e2e tests the built binary from outside, as its users meet it.
package e2e

import (
	"os"
	"testing"

	"github.com/stint/stint/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
