package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/builtin"
)

func init() { commands = append(commands, (*app).runCommand) }

// playbookRun is one call of the run command.
type playbookRun struct {
	*app
	path, becomeUser               string
	tags, skipTags                 []string
	syntaxCheck, forceHandlers     bool
	listTasks, listTags, listHosts bool
	logging                        sync.Mutex
}

func (a *app) runCommand() *cobra.Command {
	r := &playbookRun{app: a}
	cmd := &cobra.Command{
		Use:   "run PLAYBOOK",
		Short: "Run an Ansible playbook",
		Long: `Run an Ansible playbook, with no Python on either side. Whatever it uses that is not supported is
reported, with file and line, before any host is dialled.

The cluster is contacted only if a task calls a node module, such as node_serving_csr.`,
		Example: `  installer run -i hosts.yaml site.yaml --check --diff
  installer run -i hosts.yaml site.yaml --limit workers --tags containerd -b
  installer run site.yaml --syntax-check`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.path = args[0]
			if !cmd.Flags().Changed("timeout") {
				r.play.timeout = 0
			}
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
	a.addClusterFlags(cmd)
	a.addPlayFlags(cmd)
	a.addOutputFlags(cmd)
	flags := cmd.Flags()
	timeout := flags.Lookup("timeout")
	timeout.DefValue, timeout.Usage = "0", timeout.Usage+" (default no limit)"
	flags.StringSliceVarP(&r.tags, "tags", "t", nil, "only the tasks with one of these `TAGS`")
	flags.StringSliceVar(&r.skipTags, "skip-tags", nil, "leave out the tasks with one of these `TAGS`")
	flags.BoolVar(&r.syntaxCheck, "syntax-check", false, "check the playbook, and run nothing")
	flags.BoolVar(&r.listTasks, "list-tasks", false, "list the tasks that would run, and run nothing")
	flags.BoolVar(&r.listTags, "list-tags", false, "list the tags of each play, and run nothing")
	flags.BoolVar(&r.listHosts, "list-hosts", false, "list the hosts of each play, and run nothing")
	flags.StringVar(&r.becomeUser, "become-user", "", "the `USER` to become, where a task does (default root)")
	flags.BoolVar(&r.forceHandlers, "force-handlers", false, "run the notified handlers of a host that has failed")
	return cmd
}

func (r *playbookRun) start(ctx context.Context) error {
	s, err := r.readInputs(ctx)
	if err != nil {
		return err
	}
	nodes := r.newRunNodes(ctx, s)
	book, err := r.loadPlaybook(r.path, s, nodes.modules())
	if err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	r.ownText = true
	switch {
	case r.listTasks || r.listTags || r.listHosts:
		r.onlyLooks = true
		return r.list(ctx, book, s.inventory)
	case r.syntaxCheck:
		fmt.Fprintf(r.textStream(), "\nplaybook: %s\n", r.path)
	default:
		return r.runBook(ctx, book, s.inventory, nodes)
	}
	return nil
}

// readInputs is readSources, but with no -i there is an inventory all the same, of only the implicit localhost.
func (r *playbookRun) readInputs(ctx context.Context) (*sources, error) {
	from := r.app
	if len(from.source.inventories) == 0 {
		from = from.reading(strings.NewReader("all: {}"))
		from.source.inventories = []string{"-"}
	}
	return from.readSources(ctx, filepath.Dir(r.path))
}

// loadPlaybook reads a user's playbook, which may call the ordinary modules and nodeModules.
func (a *app) loadPlaybook(path string, s *sources, nodeModules []tasks.Module) (*runner.Playbook, error) {
	book, err := runner.Load(path, runner.LoadOptions{
		Modules: slices.Concat(builtin.Modules(), nodeModules), VaultPasswords: s.vaultPasswords, ExtraVars: a.source.extraVars,
		AnsibleConfig: true,
	})
	if err == nil {
		a.report.Warn(book.Warnings()...)
	}
	return book, err
}

// textStream is where Ansible's output goes. Under -o json it is progress, not the result.
func (r *playbookRun) textStream() io.Writer {
	if r.output.format == "json" {
		return r.stderr
	}
	return r.stdout
}

func (r *playbookRun) runBook(ctx context.Context, book *runner.Playbook, inv *inventory.Inventory, nodes *runNodes) error {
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
	nodes.finish(ctx, r.report)
	if r.report.Finish(); r.report.Noteworthy() {
		_, _ = held.WriteTo(r.textStream()) // a closed pipe does not undo the run
	}
	return nil
}

func (r *playbookRun) options(ctx context.Context, inv *inventory.Inventory) (runner.Options, error) {
	hosts, err := r.limit(inv)
	if err != nil {
		return runner.Options{}, err
	}
	options, err := r.runnerOptions(ctx, func(ask func()) { ask() })
	options.Inventory, options.Hosts, options.Tags, options.SkipTags = inv, hosts, r.tags, r.skipTags
	options.ForceHandlers, options.Connection.BecomeUser = r.forceHandlers, r.becomeUser
	if r.source.limited { // roles check it, to refuse a partial run
		variable, _ := json.Marshal(map[string]string{"ansible_limit": r.source.limit}) // text always encodes
		options.ExtraVars = append(slices.Clip(options.ExtraVars), string(variable))
	}
	if r.output.verbose > 1 {
		options.Log = r.log
	}
	return options, err
}

// limit is --limit, which as in Ansible lets in the implicit localhost only by its name.
func (r *playbookRun) limit(inv *inventory.Inventory) ([]*inventory.Host, error) {
	switch {
	case !r.source.limited:
		return nil, nil
	case hostvars.NamesLocalhost(r.source.limit):
		hosts, err := inv.Match(r.source.limit)
		return append(slices.Clip(hosts), inv.Localhost()), cmp.Or(err, r.checkLimit(inv.Unmatched(r.source.limit)))
	}
	return r.limitHosts(inv)
}

func (r *playbookRun) log(host, message string) {
	if host != "" {
		message = fmt.Sprintf("<%s> %s", host, message)
	}
	r.logging.Lock()
	defer r.logging.Unlock()
	fmt.Fprintln(r.stderr, report.Printable(message))
}
