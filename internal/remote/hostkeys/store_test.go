package hostkeys

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// The tests against a real sshd are in the package above.

func FuzzParse(f *testing.F) {
	const key = " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n"
	f.Add("a,b"+key+"@revoked *"+key+"|1|AA==|AA=="+key+"@cert-authority !a,*"+key, "a")
	f.Fuzz(func(t *testing.T, content, name string) {
		for _, e := range parse("file", []byte(content)).find(name) {
			if e.key == nil || e.line < 1 || !e.matches(name) {
				t.Errorf("looking up %q gave %+v", name, e)
			}
		}
		// Whatever came before, a good line is still read.
		if strings.ContainsRune(content, 0) || !utf8.ValidString(content) {
			return
		}
		if len(plainKeys(parse("file", []byte(content+"\nnode"+key)).find("node"))) == 0 {
			t.Error("the last line was lost")
		}
	})
}
