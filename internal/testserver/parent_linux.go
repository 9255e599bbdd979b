package testserver

import "syscall"

// dieWithParent ends a server even if its test panics or is killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
