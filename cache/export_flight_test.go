package cache

// Waiting returns how many callers wait for a load.
func (c *Cache[V]) Waiting() (n int) {
	c.flights.mu.Lock()
	defer c.flights.mu.Unlock()
	for _, f := range c.flights.flying {
		n += f.waiters
	}
	return n
}
