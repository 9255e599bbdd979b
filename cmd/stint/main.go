// Command stint guards any HTTP app with rate limits.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
	_ "time/tzdata" // calendar limits need zones even where the system has none

	"github.com/spf13/cobra"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// echo is how soon a second signal is only the first again. The likes of timeout(1)
// signal both a process and its group, which must not cut off the last save.
const echo = 50 * time.Millisecond

func main() {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		time.Sleep(echo)
		stop() // first, so that a second signal ends the drain at once
		cancel()
	})
	os.Exit(run(ctx, newRootCommand(), os.Args[1:], os.Stdout, os.Stderr))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stint",
		Short: "Stint guards any HTTP app with rate limits.",
		Example: `  stint demo
  stint serve --upstream localhost:3000 --limit 30/10s`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddCommand(newCheckCommand(), newDemoCommand(), newExplainCommand(), newReplayCommand(), newServeCommand())
	root.AddCommand(newCallerCommands()...)
	for _, cmd := range root.Commands() {
		nameVariables(cmd.Flags())
	}
	addVersion(root)
	addCompletion(root)
	addHelp(root)
	return root
}

// addHelp makes help on an unknown command a mistake, as the command itself is.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
}

// run executes a command line and returns its exit status.
func run(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) (status int) {
	defer func() {
		if bug := recover(); bug != nil {
			fmt.Fprintf(stderr, "stint: internal error; please report it: %v\n", bug)
			status = exitFailed
		}
	}()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(failure)):
		fmt.Fprintln(stderr, err)
		return exitFailed
	}
	fmt.Fprintf(stderr, "stint: %s\nRun '%s --help' for usage.\n", withoutLogins(err.Error(), args), cmd.CommandPath())
	return exitUsage
}

// A failure is an error in a command's work. Any other error, cobra's own
// included, is a mistake on the command line.
type failure struct{ error }

// failed marks err, if there is one, as a failure.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}
