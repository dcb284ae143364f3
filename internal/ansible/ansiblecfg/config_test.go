package ansiblecfg

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/installer/installer/internal/remote/sshconfig"
)

func read(t *testing.T, text string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("ANSIBLE_CONFIG", "")
	if err := os.WriteFile(fileName, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read()
}

func mustRead(t *testing.T, text string) *Config {
	t.Helper()
	c, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var spellings = []string{
	"[tags]\nskip = a, b",
	"\ufeff[tags]\r\nskip=a,b\r\n",
	"# c\n[Tags] \n  other = 1\n  SKIP : 'a', \"b\" ; why",
	"[tags]\nskip =\n  a,\n# c\n\n  b,\nother = 1",
	"[DEFAULT]\nskip = a,b\n[tags]",
}

func TestEverySpellingGivesTheSameSetting(t *testing.T) {
	for _, text := range spellings {
		if got, err := mustRead(t, text).Playbook(); err != nil || !slices.Equal(got.SkipTags, []string{"a", "b"}) {
			t.Errorf("%q: %q, %v", text, got.SkipTags, err)
		}
	}
}

func refusals(c *Config) error {
	_, sourcesErr := c.Sources()
	_, inventoryErr := c.Inventory()
	_, loginErr := c.Login(Flags{})
	_, playbookErr := c.Playbook()
	return errors.Join(sourcesErr, inventoryErr, loginErr, playbookErr)
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"forks = 1":                                       ":1: this line is in no section",
		"[tags]\nskip = a\nskip = b":                      ":3: skip is already set on line 2",
		"[defaults]\nhash_behaviour = merge # on":         ":2: hash_behaviour",
		"[tags]\nskip = a # never":                        ":2: skip has a #",
		"[defaults]\nno_log = sure":                       ":2: no_log must be true or false",
		"[defaults]\nremote_port = 70000":                 ":2: remote_port",
		"[defaults]\nyaml_valid_extensions = .yml":        ":2: yaml_valid_extensions",
		"[defaults]\nvars_plugins_enabled = sops":         ":2: vars_plugins_enabled",
		"[defaults]\nforce_valid_group_names = always":    ":2: force_valid_group_names",
		"[defaults]\nansible_managed = from {file}":       ":2: ansible_managed",
		"[inventory]\nignore_patterns = (?!a)":            ":2: ignore_patterns",
		"[privilege_escalation]\nbecome_flags = -i":       ":2: become_flags",
		"[ssh_connection]\nssh_args = -o NoSuchOption=no": ":2: ssh_args",
	} {
		c, err := read(t, text)
		if err == nil {
			err = refusals(c)
		}
		if err == nil || !strings.Contains(err.Error(), fileName+want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestSSHArgumentsLoseOnlyWhatWeakensTheCheck(t *testing.T) {
	const written = `-Co stricthostkeychecking=off -i 'my key' -o "UserKnownHostsFile /dev/null" ` +
		`-o ProxyCommand="ssh -W %h:%p 'a b'" -oStrictHostKeyChecking=accept-new -F file -o 'GlobalKnownHostsFile=a b'`
	login, err := mustRead(t, "[ssh_connection]\nssh_args = "+written).Login(Flags{SSHConfig: true})
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := sshconfig.ParseArgs(login.SSHArgs)
	var got []string
	for _, option := range parsed.Options {
		got = append(got, option.Name+"="+strings.Join(option.Args, "|"))
	}
	want := []string{"IdentityFile=my key", "ProxyCommand=ssh -W %h:%p 'a b'", "GlobalKnownHostsFile=a|b"}
	if err != nil || !slices.Equal(got, want) || parsed.ConfigFile != "" {
		t.Errorf("%s gives %q, %v", login.SSHArgs, got, err)
	}
}

func TestAFileThatOthersControlStartsNoProgram(t *testing.T) {
	c := mustRead(t, "[defaults]\nhash_behaviour = merge\nvault_password_file = pw.sh")
	c.foreign = true
	if err := refusals(c); err == nil || !strings.HasPrefix(err.Error(), fileName+":3: vault_password_file can start") {
		t.Errorf("another user's file: %v", err)
	}
	if err := os.Chmod(".", 0o777); err != nil {
		t.Fatal(err)
	}
	if c, err := Read(); err != nil || c.path == fileName || len(c.Warnings) != 1 {
		t.Errorf("a directory open to all: %+v, %v", c, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range append(spellings, "[ssh_connection]\nssh_args = -o 'User \"a b\"' -i k") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := parse(fileName, text)
		err := refusals(&Config{path: fileName, entries: entries})
		if err != nil && !strings.Contains(err.Error(), fileName+":") {
			t.Errorf("no file and line in: %v", err)
		}
	})
}
