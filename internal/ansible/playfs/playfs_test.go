package playfs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/installer/installer/internal/ansible/vault"
)

func TestAVaultIsDecryptedOrRefusedInEveryEncoding(t *testing.T) {
	encrypted, err := os.ReadFile("../../../testdata/vault/v1.1.vault")
	if err != nil {
		t.Fatal(err)
	}
	const plain, refusal = "password: hunter2\n", "save it as UTF-8"
	for name, c := range map[string]struct {
		saveAs encoding.Encoding
		want   string
	}{
		"UTF-8 with a mark":   {unicode.UTF8BOM, plain},
		"UTF-16":              {unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plain},
		"UTF-16 with no mark": {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), refusal},
		"UTF-32LE":            {utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), refusal},
		"UTF-32BE":            {utf32.UTF32(utf32.BigEndian, utf32.UseBOM), refusal},
	} {
		path := filepath.Join(t.TempDir(), "vault")
		raw, _ := c.saveAs.NewEncoder().Bytes(encrypted)
		if err := os.WriteFile(path, raw, 0o600); err != nil {
			t.Fatal(err)
		}
		files := &Files{Vault: vault.NewSecrets([]byte("open sesame"))}
		var got []byte
		if file, _, err := files.Open(path); err != nil {
			got = []byte(err.Error())
		} else {
			got, _ = io.ReadAll(file)
		}
		if !strings.HasSuffix(string(got), c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
