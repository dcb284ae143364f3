package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/hostvars"
	"github.com/installer/installer/internal/recap"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/vault"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/builtin"
)

func init() { commands = append(commands, (*app).runCommand) }

// playbookRun is one call of the run command.
type playbookRun struct {
	*app
	path                   string
	tags, skipTags         []string
	syntaxCheck, listTasks bool
	limited                bool
	vaultPasswords         [][]byte
}

func (a *app) runCommand() *cobra.Command {
	r := &playbookRun{app: a}
	cmd := &cobra.Command{
		Use:   "run PLAYBOOK",
		Short: "Run an Ansible playbook",
		Long: `Run an Ansible playbook, with no Python on either side. Whatever it uses that is not supported is
reported, with file and line, before any host is dialled.`,
		Example: `  installer run -i hosts.yaml site.yaml --check --diff
  installer run -i hosts.yaml site.yaml --limit workers --tags containerd -b
  installer run site.yaml --syntax-check`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.path, r.limited = args[0], cmd.Flags().Changed("limit") // an empty one is a mistake, not every host
			for _, tags := range [][]string{r.tags, r.skipTags} {
				for i, tag := range tags {
					tags[i] = strings.TrimSpace(tag)
				}
			}
			if cmd.Flags().Changed("tags") && len(r.tags) == 0 {
				return errors.New("--tags is empty; leave it out to run every task")
			}
			return r.start(cmd.Context())
		},
	}
	a.addSourceFlags(cmd)
	a.addConnectFlags(cmd)
	a.addPlayFlags(cmd)
	a.addOutputFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVarP(&r.tags, "tags", "t", nil, "only the tasks with one of these `TAGS`")
	flags.StringSliceVar(&r.skipTags, "skip-tags", nil, "leave out the tasks with one of these `TAGS`")
	flags.BoolVar(&r.syntaxCheck, "syntax-check", false, "check the playbook, and run nothing")
	flags.BoolVar(&r.listTasks, "list-tasks", false, "list the tasks that would run, and run nothing")
	return cmd
}

func (r *playbookRun) start(ctx context.Context) error {
	for _, path := range r.source.vaultPasswordFiles {
		password, err := vault.ReadPassword(ctx, path)
		if err != nil {
			return err
		}
		r.vaultPasswords = append(r.vaultPasswords, password)
	}
	if _, err := hostvars.ParseExtra(r.source.extraVars, vault.NewSecrets(r.vaultPasswords...)); err != nil {
		return err
	}
	book, bookErr := runner.Load(r.path, runner.LoadOptions{
		Modules: builtin.Modules(), VaultPasswords: r.vaultPasswords, ExtraVars: r.source.extraVars,
	})
	inv, invErr := r.readInventory(ctx)
	switch {
	case bookErr != nil:
		return failure.New(failure.PlaybookInvalid, errors.Join(bookErr, invErr).Error(), "")
	case invErr != nil:
		return failure.From(invErr, failure.InventoryInvalid)
	}
	r.report.Warn(slices.Concat(inv.Warnings(), book.Warnings())...)
	r.ownText = true
	switch {
	case r.listTasks:
		(&recap.Printer{Out: r.textStream()}).Outline(r.path, book.Outline(r.tags, r.skipTags))
	case r.syntaxCheck:
		fmt.Fprintf(r.textStream(), "\nplaybook: %s\n", r.path)
	default:
		return r.runBook(ctx, book, inv)
	}
	return nil
}

func (r *playbookRun) readInventory(ctx context.Context) (*inventory.Inventory, error) {
	options := inventory.Options{Stdin: r.stdin, VarsDirs: []string{filepath.Dir(r.path)}, VaultPasswords: r.vaultPasswords}
	sources := r.source.inventories
	if len(sources) == 0 { // only the implicit localhost
		sources, options.Stdin = []string{"-"}, strings.NewReader("all: {}")
	}
	return inventory.Load(ctx, sources, options)
}

// textStream is where Ansible's output goes. Under -o json it is progress, not the result.
func (r *playbookRun) textStream() io.Writer {
	if r.output.format == "json" {
		return r.stderr
	}
	return r.stdout
}

func (r *playbookRun) runBook(ctx context.Context, book *runner.Playbook, inv *inventory.Inventory) error {
	options, err := r.options(ctx, inv)
	if err != nil {
		return err
	}
	_, onTerminal := terminal(r.textStream())
	printer := &recap.Printer{Out: r.textStream(), Verbose: r.output.verbose > 0, Colour: onTerminal && os.Getenv("NO_COLOR") == ""}
	var held bytes.Buffer
	if r.output.quiet {
		printer.Out = &held
	}
	options.Observe = func(event runner.Event) {
		if event.Kind == runner.Warned {
			r.report.Warn(event.Message)
		}
		printer.Observe(event)
	}
	result, err := runner.Run(ctx, book, options)
	if err != nil {
		return failure.From(err, failure.InventoryInvalid)
	}
	if len(result.Hosts) == 0 {
		return failure.New(failure.Usage, "no play of "+r.path+" matches any host", "compare its hosts with: installer inventory --graph, given the same -i and --limit")
	}
	printer.Recap(result)
	recap.AddToReport(r.report, result)
	if r.report.Finish(); r.report.Noteworthy() {
		_, _ = held.WriteTo(r.textStream()) // a closed pipe does not undo the run
	}
	return nil
}

func (r *playbookRun) options(ctx context.Context, inv *inventory.Inventory) (options runner.Options, err error) {
	options = runner.Options{
		Inventory: inv, ExtraVars: r.source.extraVars, Tags: r.tags, SkipTags: r.skipTags,
		Forks: r.play.forks, Check: r.play.check, Diff: r.play.diff, Timeout: r.play.timeout, Verbosity: r.output.verbose,
		Connection: runner.Connection{
			User: r.connect.user, PrivateKeyFile: r.connect.privateKey, Type: r.connect.connection,
			SSHConfigFile: r.connect.sshConfig, Become: r.connect.become,
			AcceptNewHostKeys: r.connect.acceptNewHostKeys, ConnectTimeout: r.connect.timeout,
		},
	}
	if r.limited {
		if options.Hosts, err = r.limitHosts(inv); err != nil {
			return options, err
		}
	}
	if r.interactive() {
		options.Connection.Prompt = func(question string) (string, error) { return r.askSecret(ctx, question) }
		options.Ask = func(question string) (string, error) { return r.askLine(ctx, question) }
	}
	if r.output.verbose > 1 {
		var mu sync.Mutex
		options.Log = func(host, message string) {
			mu.Lock()
			defer mu.Unlock()
			fmt.Fprintln(r.stderr, report.Printable(fmt.Sprintf("<%s> %s", host, message)))
		}
	}
	if r.connect.askBecomePass {
		if options.Connection.BecomePassword, err = r.askSecret(ctx, "BECOME password: "); err != nil {
			return options, fmt.Errorf("-K: %w; set ansible_become_password in a vault", err)
		}
	}
	return options, nil
}

// limitHosts is --limit, which as in Ansible lets in the implicit localhost only by its name.
func (r *playbookRun) limitHosts(inv *inventory.Inventory) ([]*inventory.Host, error) {
	hosts, err := inv.Match(r.source.limit)
	if err != nil {
		return nil, err
	}
	if hostvars.NamesLocalhost(r.source.limit) {
		return append(slices.Clip(hosts), inv.Localhost()), nil
	}
	r.report.Warn(inv.Unmatched(r.source.limit)...)
	if len(hosts) == 0 {
		return nil, fmt.Errorf("no host matches --limit %q", r.source.limit)
	}
	return hosts, nil
}

func (r *playbookRun) askLine(ctx context.Context, question string) (string, error) {
	fmt.Fprint(r.stderr, report.Printable(question))
	return readUnlessDone(ctx, func() (string, error) {
		line, err := bufio.NewReader(r.stdin).ReadString('\n')
		return strings.TrimRight(line, "\r\n"), err
	})
}
