package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/installer/installer/internal/base/atomicfile"
)

// outputFlags say where the report goes. A command that has them writes it on every exit.
type outputFlags struct {
	format                             string
	reportFile, junitFile, metricsFile string
	quiet, failOnChange                bool
	verbose                            int
}

func (a *app) addOutputFlags(cmd *cobra.Command) {
	a.output.addDestinations(cmd.Flags())
	cmd.Flags().BoolVarP(&a.output.quiet, "quiet", "q", false, "print only warnings, unless something changed, failed or was refused")
	cmd.Flags().BoolVar(&a.output.failOnChange, "fail-on-change", false, "exit with 3 if anything but a renewal changed, or would")
	cmd.Flags().CountVarP(&a.output.verbose, "verbose", "v", "log every task, not only changes and failures")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *outputFlags) addDestinations(flags *pflag.FlagSet) {
	flags.StringVarP(&o.format, "output", "o", "text", "print the result as `text|json`")
	flags.StringVar(&o.reportFile, "report", "", "write the JSON report to `FILE`, with mode 0600")
	flags.StringVar(&o.junitFile, "junit", "", "write a JUnit report to `FILE`, with mode 0600")
	flags.StringVar(&o.metricsFile, "metrics", "", "write Prometheus metrics to `FILE`, for node_exporter's text file collector")
}

// salvage finds the report's destinations in a command line that did not parse.
func (o *outputFlags) salvage(args []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	o.addDestinations(flags)
	_ = flags.Parse(args) // the error that matters is the one being reported
}

// validate finds a bad destination before the run, rather than after it.
func (o *outputFlags) validate() error {
	var mistakes []error
	if o.format != "text" && o.format != "json" {
		mistakes = append(mistakes, fmt.Errorf("--output is text or json, not %q", o.format))
	}
	for _, path := range []*string{&o.reportFile, &o.junitFile, &o.metricsFile} {
		if *path == "" {
			continue
		}
		if err := atomicfile.Check(*path); err != nil {
			mistakes = append(mistakes, fmt.Errorf("cannot write %s: %w", *path, err))
			*path = ""
		}
	}
	return errors.Join(mistakes...)
}

// finish prints and saves the report, and returns the exit status.
func (a *app) finish() int {
	r := a.report
	r.Finish()
	errs := []error{r.WriteProblems(a.stderr)}
	if !a.output.quiet || r.Noteworthy() {
		switch {
		case r.Command == "":
		case a.output.format == "json":
			errs = append(errs, r.WriteJSON(a.stdout))
		case !a.ownText:
			errs = append(errs, r.WriteText(a.stdout))
		}
	}
	if r.Command != "" {
		errs = append(errs,
			// These two hold diffs and variables. The metrics are for another user to collect.
			save(atomicfile.WritePrivate, a.output.reportFile, r.WriteJSON),
			save(atomicfile.WritePrivate, a.output.junitFile, r.WriteJUnit),
			save(atomicfile.Write, a.output.metricsFile, func(w io.Writer) error { return r.WriteMetrics(w, readIfRegular(a.output.metricsFile)) }))
	}
	status := r.ExitStatus(a.output.failOnChange)
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintf(a.stderr, "error: cannot write the report: %v\n", err)
		if status != 1 {
			return 2
		}
	}
	return status
}

func save(store func(path string, content []byte) error, path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return store(path, content.Bytes())
}

// printSecret prints a credential. If stdout is a file, as the shell makes one, it first closes that to other users.
func (a *app) printSecret(text []byte) error {
	if file, ok := a.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&^atomicfile.Private != 0 {
			if err := file.Chmod(atomicfile.Private); err != nil {
				return fmt.Errorf("other users can read the file on stdout, so nothing was written; redirect to a file of your own: %w", err)
			}
		}
	}
	_, err := a.stdout.Write(text)
	return err
}

func readIfRegular(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(path)
	return content
}
