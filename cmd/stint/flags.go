package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A variable means one thing, whichever command reads it. So a flag that means
// something else in another command has its own command's name in its variable.
const scopeAnnotation = "scope"

// scope gives the flags that cmd has so far variables of their own.
func scope(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{scopeAnnotation: {cmd.Name()}}
	})
}

func variableOf(flag *pflag.Flag) string {
	words := slices.Concat([]string{"stint"}, flag.Annotations[scopeAnnotation], strings.Split(flag.Name, "-"))
	return strings.ToUpper(strings.Join(words, "_"))
}

// nameVariables adds each flag's variable to its help.
func nameVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [$" + variableOf(flag) + "]" })
}

// readEnvironment fills in the flags that the command line left out. They do
// not count as Changed.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		text := strings.TrimSpace(os.Getenv(variableOf(flag)))
		if text == "" || flag.Changed || flag.Name == "help" {
			return
		}
		if err := flag.Value.Set(text); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", variableOf(flag), err))
		}
	})
	return errors.Join(errs...)
}

// parsedVar defines a flag whose text parse turns into *target. It is not for
// text that may hold a password, because pflag quotes what it rejects.
func parsedVar[T any](flags *pflag.FlagSet, target *T, parse func(string) (T, error), name, byDefault, usage string) {
	value := &parsedValue[T]{target: target, parse: parse}
	if byDefault != "" {
		if err := value.Set(byDefault); err != nil {
			panic(err)
		}
	}
	flags.Var(value, name, usage)
}

type parsedValue[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func (v *parsedValue[T]) String() string { return v.text }
func (v *parsedValue[T]) Type() string   { return "string" }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(text)
	return err
}

// noArguments differs from cobra.NoArgs in that it does not speak of a command,
// nor repeat what may be a URL with a password.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags; put quotes round a value that has spaces", cmd.Name())
	}
	return nil
}

var login = regexp.MustCompile(`://.*(@|password=).*`)

// withoutLogins hides the URLs with a password that a message repeats from args,
// as pflag's do when a URL lands where no URL belongs.
func withoutLogins(message string, args []string) string {
	for _, arg := range args {
		if secret := login.FindString(arg); secret != "" {
			quoted := strconv.Quote(secret)
			message = strings.NewReplacer(secret, "://...", quoted[1:len(quoted)-1], "://...").Replace(message)
		}
	}
	return message
}
