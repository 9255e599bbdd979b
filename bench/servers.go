package main

import "github.com/stint/stint/internal/testserver"

// withServers lets measure start servers as a test would, and stops them after it.
func withServers(measure func(testserver.T) (float64, error)) (figure float64, err error) {
	err = testserver.Run(func(t testserver.T) (err error) {
		figure, err = measure(t)
		return err
	})
	return figure, err
}
