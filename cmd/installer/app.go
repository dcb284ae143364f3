package main

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/report"
)

// app is one invocation: its streams, the flags that commands share, and the report that it ends
// with. A command fills in the report, or returns an error if it could not start.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	source  sourceFlags
	connect connectFlags
	play    playFlags
	output  outputFlags
	cluster kube.Options
	ansible ansibleSettings

	report *report.Report
	// ownText is set by a command that has printed its result as text, in place of the report's.
	ownText bool
	// onlyLooks marks a command that changes no host.
	onlyLooks bool
}

// commands holds the constructor of each command; a command's file adds its own.
var commands []func(*app) *cobra.Command

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{stdin: stdin, stdout: stdout, stderr: stderr, report: report.New()}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "installer",
		Short: "Turn the hosts of an inventory into Kubernetes nodes, and keep them so",
		Example: `  installer join --inventory hosts.yaml --check --diff   # show what would change
  installer join --inventory hosts.yaml                  # make every host a Ready, serving node
  installer status --inventory hosts.yaml`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.source.limited = cmd.Flags().Changed("limit")
			a.source.strict = !slices.Contains([]string{"inventory", "run", "status"}, cmd.Name())
			if !hasReport(cmd) {
				return a.readAnsibleConfig(cmd)
			}
			a.report.Command, a.report.Check = cmd.Name(), a.play.check
			flagsErr := errors.Join(a.output.validate(), a.play.validate(cmd), a.connect.validate(cmd))
			return errors.Join(flagsErr, a.readAnsibleConfig(cmd))
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

// execute runs a command line and returns its exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil {
		if a.report.Command == "" && hasReport(cmd) { // the flags did not parse
			a.report.Command = cmd.Name()
			a.output.salvage(args)
		}
		cause := failure.From(err, failure.Usage)
		if cause.Code == failure.Usage && cause.Hint == "" {
			cause.Hint = "see: " + cmd.CommandPath() + " --help"
		}
		a.report.Error = report.NewFailure("", cause)
	}
	var stopped interruption
	interrupted := errors.As(context.Cause(ctx), &stopped)
	if interrupted {
		a.report.Error = report.NewFailure("", failure.New(failure.Interrupted, stopped.Error(), "run the same command again: it resumes from what it finds"))
	}
	status := a.finish()
	if interrupted {
		return stopped.exitStatus()
	}
	return status
}

func hasReport(cmd *cobra.Command) bool { return cmd.Flags().Lookup("report") != nil }

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
