package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// isTerminal takes a reader or a writer.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress draws a bar of bytes, if w is a terminal, until stop is called.
// A size of 0 is unknown. Work that ends at once shows none.
func showProgress(w io.Writer, size int64, read func() int64) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	if size == 0 {
		size = -1
	}
	bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(w), progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(), progressbar.OptionSetWidth(24), progressbar.OptionSetSpinnerChangeInterval(0))
	bar.StartWithoutRender()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			// A bar that cannot be drawn is no reason to stop the work.
			select {
			case <-stopping:
				_ = bar.Clear()
				return
			case <-time.After(150 * time.Millisecond):
				_ = bar.Set64(read())
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
