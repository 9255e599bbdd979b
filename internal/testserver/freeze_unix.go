//go:build unix && !aix

package testserver

import (
	"os"
	"syscall"
)

// freeze returns once every thread of p has stopped, which the signal alone does not promise.
func freeze(p *os.Process) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	_, err := syscall.Wait4(p.Pid, nil, syscall.WUNTRACED, nil)
	return err
}

func thaw(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
