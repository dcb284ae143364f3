package hostkeys

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

// The tests against a real sshd are in the package above.

const key = " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n"

func TestEncodings(t *testing.T) {
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil {
		t.Fatal(err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("old" + key)
	for name, c := range map[string]struct{ content, reading, adding string }{
		"a Latin-1 comment":   {"# caf\xe9\nold" + key, "<nil>", "<nil>"},
		"UTF-16":              {wide, "<nil>", "save it as UTF-8"},
		"UTF-16 with no mark": {wide[2:], "save it as UTF-8", ""},
	} {
		path := filepath.Join(t.TempDir(), "known_hosts")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		var store Store
		found, err := store.find([]string{path}, "old")
		if !strings.HasSuffix(fmt.Sprint(err), c.reading) || err == nil && len(found) != 1 {
			t.Errorf("%s: found %v, %v", name, found, err)
		}
		if err != nil {
			continue
		}
		if _, err := store.learn(path, "new", public, false); !strings.HasSuffix(fmt.Sprint(err), c.adding) {
			t.Errorf("%s: adding a key: %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a,b"+key+"@revoked *"+key+"|1|AA==|AA=="+key+"@cert-authority !a,*"+key, "a")
	f.Fuzz(func(t *testing.T, content, name string) {
		parsed, err := parse("file", []byte(content))
		if err != nil {
			return
		}
		for _, e := range parsed.find(name) {
			if e.key == nil || e.line < 1 || !e.matches(name) {
				t.Errorf("looking up %q gave %+v", name, e)
			}
		}
		// Whatever came before, short of a UTF-16 mark, a good line is still read.
		if strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff") {
			return
		}
		parsed, err = parse("file", []byte(content+"\nnode"+key))
		if err != nil || len(plainKeys(parsed.find("node"))) == 0 {
			t.Error("the last line was lost")
		}
	})
}
