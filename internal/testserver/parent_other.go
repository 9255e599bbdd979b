//go:build !linux

package testserver

import "syscall"

// dieWithParent has nothing to ask for here: only the test's cleanup ends a server.
func dieWithParent() *syscall.SysProcAttr { return nil }
