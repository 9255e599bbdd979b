package testserver_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/internal/testserver"
)

// ask sends a line that both kinds of server answer, if only with an error.
func ask(addr string, wait time.Duration) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	fmt.Fprint(conn, "version\r\n")
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

func TestFaults(t *testing.T) {
	for _, s := range []*testserver.Server{testserver.Redis(t), testserver.Memcached(t)} {
		s.Freeze()
		if err := ask(s.Addr, 20*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s, frozen: got %v, want silence", s.URL(), err)
		}
		s.Thaw()
		if err := ask(s.Addr, time.Minute); err != nil {
			t.Errorf("%s, thawed: %v", s.URL(), err)
		}
		s.Kill()
		if ask(s.Addr, time.Minute) == nil {
			t.Errorf("%s answers when dead", s.URL())
		}
		s.Start()
		if err := ask(s.Addr, time.Minute); err != nil {
			t.Errorf("%s, restarted: %v", s.URL(), err)
		}
	}
}

type fatal struct {
	*testing.T
	message chan string
}

func (f fatal) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingProgram(t *testing.T) {
	t.Setenv("STINT_TEST_REDIS", "no-such-server")
	f := fatal{t, make(chan string)}
	go testserver.Redis(f)
	if got := <-f.message; !strings.Contains(got, "no-such-server") || !strings.Contains(got, "./scripts/test") {
		t.Errorf("got %q, want the program and how to get it", got)
	}
}
