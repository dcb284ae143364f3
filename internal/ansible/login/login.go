// Package login works out how to reach a host and whom to become there, from its ansible_*
// variables, a task's keywords and the command line, in that order of precedence.
package login

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/playbook"
	"github.com/installer/installer/internal/ansible/redact"
	"github.com/installer/installer/internal/remote"
	"github.com/installer/installer/internal/remote/sshconfig"
)

// Defaults are the settings of the command line and of Ansible's configuration.
type Defaults struct {
	Connection, User, PrivateKeyFile, BecomeUser, BecomePassword string
	Become                                                       bool
	Port                                                         int
	// SSHArgs has a default for each of sshArgsVariables.
	SSHArgs [3]string
}

var sshArgsVariables = [3]string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"}

// Login is where to connect, and as whom to work.
type Login struct {
	Target remote.Target
	Become remote.Become
}

// Mistake is a setting that can't be used.
type Mistake struct {
	// Variable is "" if the setting is not from a variable.
	Variable string
	Err      error
}

func (m Mistake) Error() string {
	if m.Variable == "" {
		return m.Err.Error()
	}
	return fmt.Sprintf("%s: %v", m.Variable, m.Err)
}

// Request is what a login is worked out from.
type Request struct {
	Name string
	// Vars are those of the host to reach. Keywords are evaluated in TaskScope, which differs from
	// Vars under delegate_to.
	Vars, TaskScope *hostvars.Scope
	Keywords        *playbook.Inherited
	Defaults        Defaults
	// Secrets learns the passwords.
	Secrets *redact.Set
}

type reader struct {
	Request
	mistakes []Mistake
}

// Resolve returns the login, and every mistake in its settings.
func Resolve(request Request) (Login, []Mistake) {
	r := &reader{Request: request}
	login := Login{Target: r.target(), Become: r.become()}
	r.Secrets.Add([]any{login.Target.Password, login.Become.Password})
	return login, r.mistakes
}

func (r *reader) check(variable string, err error) {
	if err != nil {
		r.mistakes = append(r.mistakes, Mistake{variable, err})
	}
}

// get returns the first of the variables that is set, else the keyword, else "".
func (r *reader) get(keyword any, variables ...string) (text, source string) {
	for _, name := range variables {
		v, _, err := r.Vars.Var(name)
		if r.check(name, err); err != nil {
			return "", name
		}
		if v != nil {
			return jinja.Str(v), name
		}
	}
	v, err := r.TaskScope.Render(keyword)
	if r.check("", err); err != nil || v == nil || v == jinja.Omit {
		return "", ""
	}
	return jinja.Str(v), ""
}

func (r *reader) text(keyword any, variables ...string) string {
	text, _ := r.get(keyword, variables...)
	return text
}

func (r *reader) flag(fallback bool, keyword any, variables ...string) bool {
	text, source := r.get(keyword, variables...)
	if text == "" {
		return fallback
	}
	flag, err := args.Bool(text)
	r.check(source, err)
	return flag
}

func (r *reader) target() remote.Target {
	connection, source := r.get(r.Keywords.Connection, "ansible_connection")
	connection = cmp.Or(connection, r.Defaults.Connection, "ssh")
	r.check(source, playbook.CheckConnection(connection))
	if playbook.IsLocal(connection) {
		return remote.Target{Name: r.Name, Local: true}
	}
	target := remote.Target{
		Name:     r.Name,
		Address:  cmp.Or(r.text(nil, "ansible_ssh_host", "ansible_host"), r.Name),
		Port:     cmp.Or(r.port(), r.Defaults.Port),
		User:     cmp.Or(r.text(r.Keywords.RemoteUser, "ansible_ssh_user", "ansible_user"), r.Defaults.User),
		Password: r.text(nil, "ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
		PrivateKeyFile: cmp.Or(
			r.text(nil, "ansible_ssh_private_key_file", "ansible_private_key_file"), r.Defaults.PrivateKeyFile),
	}
	if err := remote.CheckTarget(target); err != nil {
		r.mistakes = append(r.mistakes, Mistake{Err: err})
		return target
	}
	r.refuse("ssh", "installer has its own SSH client; put what that program did in ansible_ssh_common_args",
		"ansible_ssh_executable")
	r.refuse("", "load the key with ssh-add, or name its file in ansible_ssh_private_key_file",
		"ansible_private_key", "ansible_ssh_private_key", "ansible_ssh_pkcs11_provider")
	var words []string
	if !r.flag(true, nil, "ansible_ssh_host_key_checking", "ansible_host_key_checking") {
		words = append(words, "-o StrictHostKeyChecking=no")
	}
	for i, name := range sshArgsVariables {
		text, source := r.get(nil, name)
		if source == "" { // an empty variable beats the default too
			text = r.Defaults.SSHArgs[i]
		}
		if target.SSHArgs = text; text != "" {
			r.check(name, remote.CheckTarget(target))
			words = append(words, target.SSHArgs)
		}
		if parsed, _ := sshconfig.ParseArgs(text); parsed.ConfigFile != "" { // the last -F counts
			target.GuardConfig = source == ""
		}
	}
	if text, source := r.get(nil, "ansible_ssh_timeout"); text != "" {
		seconds, err := args.Int(text)
		r.check(source, err)
		words = append(words, fmt.Sprintf("-o ConnectTimeout=%d", seconds))
	}
	target.SSHArgs = strings.Join(words, " ")
	return target
}

// refuse reports variables that Ansible would obey and we can't, unless they only name the default program.
func (r *reader) refuse(usual, advice string, variables ...string) {
	for _, name := range variables {
		if text := r.text(nil, name); text != "" && (usual == "" || text != usual && text != "/usr/bin/"+usual) {
			r.check(name, errors.New("this is not supported; "+advice))
		}
	}
}

func (r *reader) port() int {
	text, source := r.get(r.Keywords.Port, "ansible_ssh_port", "ansible_port")
	if text == "" {
		return 0
	}
	port, err := args.Int(text)
	if err != nil || port < 1 || port > 65535 {
		r.check(source, fmt.Errorf("a port is a number from 1 to 65535, not %q", text))
		return 0
	}
	return port
}

func (r *reader) become() remote.Become {
	method, source := r.get(r.Keywords.BecomeMethod, "ansible_become_method")
	if method != "" {
		r.check(source, playbook.CheckBecomeMethod(method))
	}
	// The password is read even if it is not needed, so that it is masked from the start.
	known := len(r.mistakes)
	password := cmp.Or(r.text(nil, "ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"),
		r.Defaults.BecomePassword)
	r.Secrets.Add(password)
	unreadable := len(r.mistakes) - known
	if !r.flag(r.Defaults.Become, r.Keywords.Become, "ansible_become") {
		r.mistakes = append(r.mistakes[:known], r.mistakes[known+unreadable:]...)
		return remote.Become{}
	}
	r.refuse("sudo", "remove it, and set what it did in sudoers",
		"ansible_become_exe", "ansible_become_flags", "ansible_sudo_exe", "ansible_sudo_flags", "ansible_sudo_chdir")
	user, source := r.get(r.Keywords.BecomeUser, "ansible_sudo_user", "ansible_become_user")
	become := remote.Become{User: cmp.Or(user, r.Defaults.BecomeUser, "root"), Method: "sudo", Password: password}
	r.check(source, remote.CheckBecome(become))
	return become
}
