package systemd

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	unit   = "/usr/lib/systemd/system/k.service"
	etc    = "/etc/systemd/system/k.service.d/"
	vendor = "/usr/lib/systemd/system/k.service.d/"
)

// sources takes each path and then its content, in the order of systemd's search.
func sources(files ...string) Sources {
	s := Sources{Files: map[string]string{}, Manager: `LANG=C "FROM=the manager"`}
	for pair := range slices.Chunk(files, 2) {
		if s.Files[pair[0]] = pair[1]; strings.Contains(pair[0], "/systemd/") {
			s.Units = append(s.Units, pair[0])
			s.Files[pair[0]] = "[Service]\n" + pair[1]
		}
	}
	return s
}

func TestResolve(t *testing.T) {
	starts := func(command string) string { return "ExecStart=\nExecStart=" + command }
	for name, c := range map[string]struct {
		sources Sources
		want    string
	}{
		"no unit":  {sources(), ""},
		"the unit": {sources(unit, "ExecStart=k a"), "k|a"},
		"drop-ins go by name": {sources(etc+"20.conf", starts("ours"), unit, starts("k"), vendor+"override.conf",
			starts("late")), "late"},
		"one name, one file": {sources(etc+"10.conf", "", unit, starts("k"), vendor+"10.conf", starts("hidden")),
			"k"},
		"one unit file": {sources("/etc/systemd/system/k.service", starts("own"), unit, starts("k")), "own"},
		"ours hides the one there": {sources(etc+"20.conf", starts("old")).With(etc+"20.conf",
			"[Service]\n"+starts("new")), "new"},
		"another section":  {sources(unit, starts("k")+"\n[Unit]\nExecStart=no"), "k"},
		"lines that go on": {sources(unit, "ExecStart = k \\\r\n# why\r\n  a \\\r\n b\r\n"), "k|a|b"},
		"quotes and escapes": {sources(unit, starts(`k "a b" 'c"d' "\x41\\\"" 5%% $$x --f="g h"`)),
			`k|a b|c"d|A\"|5%|$x|--f=g h`},
		"variables": {sources(unit,
			"Environment=\"A=1 2\" B=3\n"+starts("k $A ${A} x${B} $NONE ${FROM}")), "k|1|2|1 2|x3|the manager"},
		"unset":   {sources(unit, "UnsetEnvironment=A B=2 FROM\nEnvironment=A=1 B=1\n"+starts("k $A $B $FROM")), "k|1"},
		"a reset": {sources(unit, "Environment=A=1\nEnvironment=\n"+starts("k $A")), "k"},
		"a file beats a later Environment": {
			sources(unit, "EnvironmentFile=-/etc/k\nEnvironment=A=1\n"+starts("k $A"), "/etc/k", "A=\n"), "k",
		},
		"files by pattern": {
			sources(unit, "EnvironmentFile=/e/*.env\n"+starts("k $A $B"), "/e/1.env", "A=1\nB=1", "/e/2.env", "B=2",
				"/e/3", "A=3"), "k|1|2",
		},
		"a file's syntax": {
			sources(unit, "EnvironmentFile=/e\n"+starts("k ${A} ${B} ${C} ${D} ${E} ${F}"),
				"/e", "# A=no\n A = \"1 \\\"\n2\"\r\nB='$x\\'\nC=a\\\nb  \nexport D=no\nE=--f=\"g\"\n; F=no"),
			"k|1 \"\n2|$x\\|ab||--f=\"g\"|",
		},
	} {
		if got := strings.Join(c.sources.Resolve().Words(), "|"); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestEachValueKnowsItsFile(t *testing.T) {
	service := sources(unit, "EnvironmentFile=/e\nEnvironment=B=b", etc+"1.conf", "ExecStart=k $A $B $LANG", "/e",
		"A=a").Resolve()
	want := []Value{{"k", etc + "1.conf"}, {"a", "/e"}, {"b", unit}, {"C", managerName}}
	if !slices.Equal(service.Command, want) || service.CommandFile != etc+"1.conf" {
		t.Errorf("%q from %s, want %q", service.Command, service.CommandFile, want)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("Environment=\"A=1 2\"\nExecStart=k $A \\\n '\\x4", "A='1\nB=\"\\")
	f.Fuzz(func(t *testing.T, settings, text string) {
		sources(unit, "EnvironmentFile=/e\n"+settings, "/e", text).Resolve()
		if words := splitWords(strconv.Quote(text)); len(words) != 1 || words[0] != text {
			t.Errorf("%q, quoted, is read as %q", text, words)
		}
	})
}
