package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/runner"
)

// sourceFlags say which hosts a command is about.
type sourceFlags struct {
	inventories        []string
	limit              string
	limited            bool
	extraVars          []string
	vaultPasswordFiles []string
	// strict is set for the commands that make nodes of an inventory, which can't afford a slip in it.
	strict bool
}

func (a *app) addSourceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&a.source.inventories, "inventory", "i", nil, "an Ansible inventory: a `FILE`, a directory, \"host1,host2\" or - (repeatable)")
	flags.StringVarP(&a.source.limit, "limit", "l", "", "only the hosts that match `PATTERN`")
	flags.StringArrayVarP(&a.source.extraVars, "extra-vars", "e", nil, "set `VARIABLES` as key=value, YAML, JSON or @file (repeatable)")
	flags.StringArrayVar(&a.source.vaultPasswordFiles, "vault-password-file", nil, "read an Ansible Vault password from `FILE` (repeatable)")
}

func (a *app) addClusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.cluster.Kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	cmd.Flags().StringVar(&a.cluster.Context, "context", "", "the kubeconfig's context `NAME`")
}

// namingFlags returns the flags that say which inventory and cluster this is, as a shell would read them.
func (a *app) namingFlags() string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, base.ShellQuote(value))
			}
		}
	}
	add("-i", a.source.inventories...)
	add("--vault-password-file", a.source.vaultPasswordFiles...)
	add("--kubeconfig", a.cluster.Kubeconfig)
	add("--context", a.cluster.Context)
	return strings.Join(words, " ")
}

// connectFlags say how to reach hosts.
type connectFlags struct {
	user, privateKey, connection, sshConfig  string
	become, askBecomePass, acceptNewHostKeys bool
	timeout                                  time.Duration
	// becomePassword is the answer to -K, once it has been asked.
	becomePassword string
}

func (a *app) addConnectFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&a.connect.user, "user", "u", "", "log in as `USER`")
	flags.StringVar(&a.connect.privateKey, "private-key", "", "log in with the key in `FILE`")
	flags.StringVarP(&a.connect.connection, "connection", "c", "", "connect by `ssh|local` (default ssh)")
	flags.StringVarP(&a.connect.sshConfig, "ssh-config", "F", "", "read `FILE` in place of ~/.ssh/config and /etc/ssh/ssh_config")
	flags.BoolVarP(&a.connect.become, "become", "b", false, "work as root, through sudo")
	flags.BoolVarP(&a.connect.askBecomePass, "ask-become-pass", "K", false, "ask for the sudo password")
	flags.BoolVar(&a.connect.acceptNewHostKeys, "accept-new-host-keys", false, "trust and remember the key of a host seen for the first time; a changed key is still refused")
	a.addConnectTimeoutFlag(cmd)
}

func (a *app) addConnectTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&a.connect.timeout, "connect-timeout", time.Minute, "how long to keep trying a host, or at first the API, that does not answer")
}

func (c connectFlags) validate(cmd *cobra.Command) error {
	if cmd.Flags().Changed("connect-timeout") && c.timeout <= 0 {
		return errors.New("--connect-timeout must be above zero, such as 30s")
	}
	return nil
}

// playFlags say how to run a playbook.
type playFlags struct {
	forks       int
	check, diff bool
	timeout     time.Duration
}

func (a *app) addPlayFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVarP(&a.play.forks, "forks", "f", 50, "work on `N` hosts at once")
	flags.BoolVarP(&a.play.check, "check", "C", false, "show what would change, and change nothing")
	flags.BoolVarP(&a.play.diff, "diff", "D", false, "show how files change; secrets are left out")
	a.addTimeoutFlag(cmd)
}

func (a *app) addTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&a.play.timeout, "timeout", 5*time.Minute, "how long a host may take, not counting its wait for a turn")
}

func (p playFlags) validate(cmd *cobra.Command) error {
	if cmd.Flags().Changed("forks") && p.forks < 1 {
		return errors.New("--forks must be at least 1")
	}
	if cmd.Flags().Changed("timeout") && p.timeout <= 0 {
		return errors.New("--timeout must be above zero, such as 5m")
	}
	return nil
}

// runnerOptions are the options that every command which runs a playbook shares. A question is
// asked within pause.
func (a *app) runnerOptions(ctx context.Context, pause func(ask func())) (options runner.Options, err error) {
	login := a.ansible.login
	options = runner.Options{
		ExtraVars: a.source.extraVars, Verbosity: a.output.verbose,
		Forks: a.play.forks, Check: a.play.check, Diff: a.play.diff, Timeout: a.play.timeout,
		Connection: runner.Connection{
			User: cmp.Or(a.connect.user, login.User), Port: login.Port, Type: a.connect.connection,
			PrivateKeyFile: cmp.Or(a.connect.privateKey, login.PrivateKeyFile),
			SSHArgs:        login.SSHArgs, SSHCommonArgs: login.SSHCommonArgs, SSHExtraArgs: login.SSHExtraArgs,
			SSHConfigFile: a.connect.sshConfig, Become: a.connect.become,
			AcceptNewHostKeys: a.connect.acceptNewHostKeys, ConnectTimeout: a.connect.timeout,
		},
	}
	if a.interactive() {
		options.Connection.Prompt = func(question string) (answer string, err error) {
			pause(func() { answer, err = a.askSecret(ctx, question) })
			return answer, err
		}
		options.Ask = func(question string) (answer string, err error) {
			pause(func() { answer, err = a.askLine(ctx, question) })
			return answer, err
		}
	}
	if a.connect.askBecomePass {
		if a.connect.becomePassword, err = a.askSecret(ctx, "BECOME password: "); err != nil {
			return options, fmt.Errorf("-K: %w; set ansible_become_password in a vault", err)
		}
		a.connect.askBecomePass = false
	}
	options.Connection.BecomePassword = a.connect.becomePassword
	return options, nil
}
