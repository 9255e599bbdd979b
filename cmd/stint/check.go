package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stint/stint/policy"
)

func newCheckCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:     "check FILE...",
		Short:   "Validate policy files, and report every mistake in them",
		Example: "  stint check stint.yaml",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if path != "" && (len(paths) == 0 || cmd.Flags().Changed("policy")) {
				paths = append(paths, path)
			}
			if len(paths) == 0 {
				return errors.New("name a policy file, as in: stint check stint.yaml")
			}
			var errs []error
			for _, path := range paths {
				errs = append(errs, check(cmd, path))
			}
			return failed(errors.Join(errs...))
		},
	}
	cmd.Flags().StringVar(&path, "policy", "", "another way to name the `FILE`")
	return cmd
}

func check(cmd *cobra.Command, path string) error {
	p, err := policy.Load(path)
	if err != nil {
		return err
	}
	count, noun := len(p.RuleNames()), "rules"
	if count == 1 {
		noun = "rule"
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok, %d %s\n", path, count, noun)
	return err
}
