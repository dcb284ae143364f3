package hostfile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestSymbolicModesAgreeWithChmod(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	clause := func() string {
		return pick("u", "g", "o", "a", "ug", "go", "") + pick("+", "-", "=") +
			pick("r", "w", "x", "rw", "rwx", "rX", "u", "g", "o", "")
	}
	script, want := "umask 027\n", map[string]Perm{}
	for i := range 100 {
		name, old, text := fmt.Sprint(i), Perm(random.IntN(0o1000)), clause()+","+clause()
		mode, err := parseMode(text)
		if err != nil {
			t.Fatal(err)
		}
		name += " " + old.String() + " " + text
		want[name] = mode(old, false, 0o027)
		script += fmt.Sprintf(": >'%[1]s'; chmod %[2]s '%[1]s'; chmod -- %[3]s '%[1]s'\n", name, old, text)
	}
	chmod := exec.Command("sh", "-c", script+"true")
	chmod.Dir = dir
	if err := chmod.Run(); err != nil {
		t.Fatal(err)
	}
	for name, perm := range want {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || PermOf(info.Mode()) != perm {
			t.Errorf("%s: we give %s, and chmod %v (%v)", name, perm, info, err)
		}
	}
}

func FuzzParseMode(f *testing.F) {
	for _, seed := range []string{"0644", "u=rwX,go-w+t", "+s", "=", "0o17777", "u"} {
		f.Add(seed, uint16(0o644))
	}
	f.Fuzz(func(t *testing.T, text string, old uint16) {
		if mode, err := parseMode(text); err == nil && mode(Perm(old)&0o7777, false, 0o022) > 0o7777 {
			t.Errorf("%q sets more than the twelve bits", text)
		}
	})
}

func FuzzGlobPattern(f *testing.F) {
	for _, seed := range []string{"a.b", "[", "a]+(", `\d`, "a\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(strings.ToValidUTF8(text, ""))
		if matched, err := regexp.MatchString(GlobPattern(quoted), strings.ToValidUTF8(text, "")); !matched {
			t.Errorf("%q does not match %q: %v", quoted, text, err)
		}
	})
}
