package ansiblecfg

import (
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/installer/installer/internal/remote/sshconfig"
)

// Login is the settings that say how to reach hosts. Flags, keywords and variables beat them.
type Login struct {
	User, PrivateKeyFile                 string
	Port                                 int
	Become                               bool
	SSHArgs, SSHCommonArgs, SSHExtraArgs string
}

// Flags says which flags were given, of those that override a setting.
type Flags struct{ Connection, SSHConfig bool }

// Login returns the settings, or every reason to refuse them.
func (c *Config) Login(given Flags) (Login, error) {
	r := &reader{Config: c}
	settings := Login{
		User:           unquote(r.get("ANSIBLE_REMOTE_USER", "defaults.remote_user").text),
		PrivateKeyFile: r.get("ANSIBLE_PRIVATE_KEY_FILE", "defaults.private_key_file").path(),
		Port:           r.get("ANSIBLE_REMOTE_PORT", "defaults.remote_port").number(1, 65535),
		Become:         r.get("ANSIBLE_BECOME", "privilege_escalation.become").flag(false),
		SSHArgs:        r.get("ANSIBLE_SSH_ARGS", "ssh_connection.ssh_args").sshArgs(given),
		SSHCommonArgs:  r.get("ANSIBLE_SSH_COMMON_ARGS", "ssh_connection.ssh_common_args").sshArgs(given),
		SSHExtraArgs:   r.get("ANSIBLE_SSH_EXTRA_ARGS", "ssh_connection.ssh_extra_args").sshArgs(given),
	}
	// A forgotten "local" would run every host's tasks on this machine, so only the flag may choose it.
	if s := r.get("ANSIBLE_TRANSPORT", "defaults.transport"); s.text == "local" && !given.Connection {
		s.refuse("ssh", "give -c local, or ")
	} else if !given.Connection {
		s.choice("ssh", "smart", "paramiko", "paramiko_ssh")
	}
	r.get("ANSIBLE_SSH_EXECUTABLE", "ssh_connection.ssh_executable").choice("ssh", "/usr/bin/ssh")
	for _, s := range []setting{
		r.get("ANSIBLE_PRIVATE_KEY"), r.get("ANSIBLE_PKCS11_PROVIDER", "ssh_connection.pkcs11_provider"),
	} {
		if s.text != "" { // not refuse, which would print the key
			s.errorf("is not supported; remove it, and load the key with ssh-add")
		}
	}
	r.get("ANSIBLE_BECOME_METHOD", "privilege_escalation.become_method").choice("sudo")
	r.get("ANSIBLE_BECOME_EXE", "ANSIBLE_SUDO_EXE", "privilege_escalation.become_exe",
		"sudo_become_plugin.executable").choice("sudo", "/usr/bin/sudo")
	r.get("ANSIBLE_SUDO_CHDIR", "sudo_become_plugin.chdir").choice("")
	flags := r.get("ANSIBLE_BECOME_FLAGS", "ANSIBLE_SUDO_FLAGS", "privilege_escalation.become_flags",
		"sudo_become_plugin.flags")
	if strings.Trim(unquote(flags.text), "-HSn ") != "" { // those are the flags that sudo always gets
		flags.refuse("", "set what it did in sudoers, and ")
	}
	return settings, r.problems.Err()
}

// sshArgs returns ssh's arguments without those that weaken the check of host keys.
func (s setting) sshArgs(given Flags) string {
	text := s.text
	if words, _ := shellquote.Split(text); len(words) == 1 { // quoted as a whole
		text = unquote(text)
	}
	parsed, err := sshconfig.ParseArgs(text)
	options := slices.DeleteFunc(parsed.Options, sshconfig.Option.WeakensCheck)
	if err == nil {
		_, err = new(sshconfig.Config).Resolve("host", options)
	}
	if err != nil {
		s.errorf("can't be used: %v", err)
	}
	var words []string
	if parsed.ConfigFile != "" && !given.SSHConfig {
		s.trusted()
		words = append(words, "-F", parsed.ConfigFile)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, option := range options {
		line := option.Name
		if strings.HasSuffix(strings.ToLower(option.Name), "command") {
			s.trusted()
			line += " " + option.Raw
		} else {
			for _, arg := range option.Args {
				line += ` "` + escape.Replace(arg) + `"`
			}
		}
		words = append(words, "-o", line)
	}
	return shellquote.Join(words...)
}
