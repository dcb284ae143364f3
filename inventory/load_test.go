package inventory

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/installer/installer/internal/ansible/value"
)

type files map[string]string

// enter makes a new directory with these files the working one. Scripts are made executable.
func enter(t testing.TB, contents files) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range contents {
		mode := os.FileMode(0o600)
		if strings.HasSuffix(path, ".sh") {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t testing.TB, options Options, sources ...string) *Inventory {
	t.Helper()
	inv, err := Load(t.Context(), sources, options)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func fromText(t testing.TB, text string) *Inventory {
	t.Helper()
	return load(t, Options{Stdin: strings.NewReader(text)}, "-")
}

func names(hosts []*Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.Name())
	}
	return strings.Join(all, " ")
}

// summary gives each host's groups and variables on a line.
func summary(inv *Inventory) string {
	var lines []string
	for _, h := range inv.Hosts() {
		line := fmt.Sprint(h.Name(), " ", h.Groups())
		for _, name := range h.VarNames() {
			v, _ := h.Var(name)
			line += fmt.Sprintf(" %s=%#v", name, v)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestEveryFormatGivesTheSameInventory(t *testing.T) {
	const (
		want = "lone [ungrouped]\nn1 [site web] ansible_port=2222 zone=\"a\"\n" +
			"n2 [site web] ansible_port=2222 zone=\"a\""
		ini  = "; note: comment\nlone\n[site:children]\nweb\n[web] # caf\xc3\xa9\nn[1:2]:2222\n[site:vars]\nzone = a\n"
		yaml = "all:\n  hosts: lone\nsite:\n  vars: {zone: a}\n  children:\n    web:\n      hosts:\n" +
			"        n[1:2]:2222:\n"
		list = `"all": {"hosts": ["lone"]}, "site": {"children": ["web"], "vars": {"zone": "a"}}, "web": ["n1", "n2"]`
		meta = `"_meta": {"hostvars": {"n1": {"ansible_port": 2222}, "n2": {"ansible_port": 2222}}}`
	)
	sources := files{
		"hosts.ini": ini, "ini": ini, "ini.yml": ini, "latin1": "# caf\xe9\n" + ini,
		"hosts.yml": yaml, "yaml": yaml, "yaml.txt": yaml, "executable.sh": yaml,
		"windows.yml": "\ufeff" + strings.ReplaceAll(yaml, "\n", " \r\n"),
		"hosts.json": `{"all": {"hosts": {"lone": null}}, "site": {"vars": {"zone": "a"}, ` +
			`"children": {"web": {"hosts": {"n[1:2]:2222": {}}}}}}`,
		"saved.json": "{" + list + "," + meta + "}",
		"meta.sh":    "#!/bin/sh\n[ $1 = --list ] && echo '{" + list + "," + meta + "}'",
		"old.sh": "#!/bin/sh\ncase $1$2 in --list) echo '{" + list + "}';; " +
			"--hostn?) echo '{\"ansible_port\": 2222}';; esac",
	}
	enter(t, sources)
	for source := range sources {
		if inv := load(t, Options{}, source); summary(inv) != want || len(inv.Warnings()) > 0 {
			t.Errorf("%s:\n%s\n%v", source, summary(inv), inv.Warnings())
		}
	}
}

func TestHostListAndDirectory(t *testing.T) {
	enter(t, files{
		"inv/1-site":     "[site:children]\nweb\n",
		"inv/2.yml":      "web:\n  hosts:\n    a: {v: 2}\n",
		"inv/3/more.ini": "[web]\na v=3\n",
		"inv/README.md":  "prose", "inv/old.bak": "x", "inv/.hidden": "x", "inv/2.yml~": "x",
		"inv/group_vars/site/1.yml":     "w: 1",
		"inv/group_vars/site/2/x.json":  `{"w": 2}`,
		"inv/group_vars/site/notes.txt": "prose",
	})
	want := "b [ungrouped] ansible_port=22\n::1 [ungrouped] ansible_port=23\na [site web] v=3 w=2"
	if got := summary(load(t, Options{}, "inv", "a, b:22,[::1]:23,")); got != want {
		t.Error(got)
	}
}

func TestPrecedence(t *testing.T) {
	const groups = "[z:children]\na\nb\nlast\nfirst\n[a]\nh\n[b]\nh\n[last]\nh\n[first]\nh\n" +
		"[last:vars]\nansible_group_priority=2\n[first:vars]\nansible_group_priority=0\n"
	rising := []struct{ file, text string }{
		{"one/hosts", "[all:vars]\nv=%d\n"},
		{"one/hosts", "[z:vars]\nv=%d\n"},
		{"one/hosts", "[first:vars]\nv=%d\n"},
		{"two/hosts", "[a:vars]\nv=%d\n"},
		{"one/hosts", "[b:vars]\nv=%d\n"},
		{"one/hosts", "[last:vars]\nv=%d\n"},
		{"one/group_vars/all", "v: %d\n"},
		{"play/group_vars/all.yml", "v: %d\n"},
		{"one/group_vars/z.yaml", "v: %d\n"},
		{"one/group_vars/a.yml", "v: %d\n"},
		{"two/group_vars/z.yml", "v: %d\n"},
		{"play/group_vars/z.yml", "v: %d\n"},
		{"one/hosts", "[b]\nh v=%d\n"},
		{"two/hosts", "[a]\nh v=%d\n"},
		{"one/host_vars/h/main.yml", "v: %d\n"},
		{"play/host_vars/h.yml", "v: %d\n"},
	}
	contents := files{"one/hosts": groups, "two/hosts": "[z]\n"}
	for i, level := range rising {
		contents[level.file] += fmt.Sprintf(level.text, i)
		enter(t, contents)
		h := load(t, Options{VarsDirs: []string{"play"}}, "one/hosts", "two/hosts").Host("h")
		v, _ := h.Var("v")
		if file, line := h.Source("v"); v != i || file != level.file || line != strings.Count(contents[file], "\n") {
			t.Errorf("level %d: got %v from %s:%d", i, v, file, line)
		}
		if file, line := h.Source(""); file != "one/hosts" || line != 7 {
			t.Fatalf("listed at %s:%d", file, line)
		}
	}
}

func TestImplicitLocalhostIsInNoPattern(t *testing.T) {
	enter(t, files{"hosts": "a\n[all:vars]\nv=1\n", "host_vars/localhost": "w: 2"})
	inv := load(t, Options{}, "hosts")
	if got := fmt.Sprint(inv.Localhost().VarNames()); got != "[ansible_connection v w]" {
		t.Error(got)
	}
	if hosts, _ := inv.Match("localhost"); len(hosts) > 0 || inv.Host("localhost") != nil {
		t.Error("the controller can be selected")
	}
	if inv := load(t, Options{}, "a,127.0.0.1"); inv.Localhost() != inv.Host("127.0.0.1") {
		t.Error("the listed one is not used")
	}
}

func TestVault(t *testing.T) {
	hosts, _ := os.ReadFile("../testdata/vault/hosts.vault")
	vars, _ := os.ReadFile("../testdata/vault/v1.1.vault")
	enter(t, files{
		"hosts": string(hosts), "group_vars/web/vault.yml": string(vars),
		"host_vars/web1": "inline: !vault |\n  " + strings.ReplaceAll(string(vars), "\n", "\n  "),
	})
	h := load(t, Options{VaultPasswords: [][]byte{[]byte("open sesame")}}, "hosts").Host("web1")
	for name, want := range map[string]string{"token": "abc", "password": "hunter2", "inline": "password: hunter2\n"} {
		v, _ := h.Var(name)
		if got, err := value.Plain(v); got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	_, err := Load(t.Context(), []string{"hosts"}, Options{})
	if !strings.HasPrefix(fmt.Sprint(err), "hosts: encrypted with Ansible Vault") {
		t.Errorf("with no password: %v", err)
	}
	load(t, Options{Stdin: strings.NewReader("other\n[web]\n"), VarsDirs: []string{"."}}, "-") // web has no hosts
}

func TestInterruptEndsTheWaitForStdin(t *testing.T) {
	stdin, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, []string{"-"}, Options{Stdin: stdin}); err == nil {
		t.Error("loaded")
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		yaml, ini := []byte("workers:\n  hosts:\n"), []byte("[workers]\n")
		for i := range count {
			yaml = fmt.Appendf(yaml, "    node%d:\n      ansible_host: 10.0.%d.%d\n      node_labels: {rack: r%[2]d}\n",
				i, i/256, i%256)
			ini = fmt.Appendf(ini, "node%d ansible_host=10.0.%d.%d node_labels=\"{'rack': 'r%[2]d'}\"\n",
				i, i/256, i%256)
		}
		for format, text := range map[string][]byte{"yaml": yaml, "ini": ini} {
			b.Run(fmt.Sprint(format, "/", count), func(b *testing.B) {
				for b.Loop() {
					for _, h := range fromText(b, string(text)).Hosts() {
						h.Var("ansible_host")
					}
				}
			})
		}
	}
}
