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

// A stage owns the servers that stay up for all the rounds of one comparison.
type stage struct{ testserver.T }

// run runs c, and then stops what it started on st, which may be nil.
func (st *stage) run(c comparison, rounds int, s scale) (r result, err error) {
	if st == nil {
		return c.run(rounds, s)
	}
	err = testserver.Run(func(t testserver.T) (err error) {
		st.T = t
		r, err = c.run(rounds, s)
		return err
	})
	return r, err
}
