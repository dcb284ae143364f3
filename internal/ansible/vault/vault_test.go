package vault

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The fixtures were encrypted by ansible-vault 2.20 with this password.
var secrets = NewSecrets([]byte("another"), []byte("open sesame"))

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../testdata/vault", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDecrypt(t *testing.T) {
	old, labelled := fixture(t, "v1.1.vault"), fixture(t, "v1.2.vault")
	for name, c := range map[string]struct {
		secrets    *Secrets
		text, want string
		err        error
	}{
		"1.1":                {secrets, old, "password: hunter2\n", nil},
		"1.2, a whole block": {secrets, labelled, "exactly 16 bytes", nil},
		"an ID with a space": {secrets, strings.Replace(labelled, "prod", "my prod", 1), "exactly 16 bytes", nil},
		"CRLF and indented":  {secrets, strings.ReplaceAll(old, "\n", "\r\n  "), "password: hunter2\n", nil},
		"no password":        {nil, old, "", errNoPassword},
		"wrong password":     {NewSecrets([]byte("x")), old, "", errWrongPassword},
		"edited":             {secrets, old[:len(old)-3] + "62\n", "", errWrongPassword},
		"cut short":          {secrets, old[:len(old)-9], "", errDamaged},
		"old cipher":         {secrets, strings.Replace(old, "AES256", "AES", 1), "", errUnsupported},
		"no header":          {secrets, "hunter2", "", errNoHeader},
	} {
		if got, err := c.secrets.Decrypt([]byte(c.text)); string(got) != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestValueStaysSealedUntilOpened(t *testing.T) {
	v, err := secrets.Seal("f", 1, fixture(t, "v1.1.vault"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := v.Open(); got != "password: hunter2\n" {
		t.Fatalf("got %q, %v", got, err)
	}
	marshalled, _ := json.Marshal(v)
	shown := fmt.Sprintf("%v %#v %s", v, v, marshalled)
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, "sesame") {
		t.Errorf("leaked: %s", shown)
	}

	v, err = (*Secrets)(nil).Seal("f", 7, fixture(t, "v1.1.vault"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := v.Open(); err == nil || !strings.HasPrefix(err.Error(), "f:7: encrypted with") {
		t.Errorf("with no password: %v", err)
	}
}

func TestReadPassword(t *testing.T) {
	for _, c := range []struct {
		content   string
		mode      os.FileMode
		want, err string
	}{
		{" secret \n", 0o600, "secret", ""},
		{"\ufeffsecret\r\n", 0o600, "secret", ""},
		{"\xff\xfep\x00w\x00\r\x00\n\x00", 0o600, "pw", ""},
		{"\x01\x00\xfe\r\x02", 0o600, "\x01\x00\xfe\r\x02", ""},
		{"caf\xe9\n", 0o600, "caf\xe9", ""},
		{"\xff\xfe\x00\x00p\x00\x00\x00", 0o600, "", "save it as UTF-8"},
		{"secret\n", 0o777, "secret", ""},
		{"#!/bin/sh\necho 'run '\n", 0o700, "run ", ""},
		{"#!/bin/sh\necho secret; exit 1\n", 0o700, "", "exit status 1"},
		{"#!/bin/sh\necho secret\n", 0o600, "", "chmod +x"},
		{"\n", 0o600, "", "empty"},
	} {
		path := filepath.Join(t.TempDir(), "password")
		if err := os.WriteFile(path, []byte(c.content), c.mode); err != nil {
			t.Fatal(err)
		}
		got, err := ReadPassword(t.Context(), path)
		message := fmt.Sprint(err)
		if string(got) != c.want || !strings.Contains(message, c.err) || strings.Contains(message, "secret") {
			t.Errorf("%q: got %q, %v", c.content, got, err)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	f.Add(fixture(f, "v1.1.vault"))
	f.Add("$ANSIBLE_VAULT;1.2;AES256;id\n30300a30300a3030")
	f.Fuzz(func(t *testing.T, text string) {
		if plain, err := secrets.Decrypt([]byte(text)); err == nil && string(plain) != "password: hunter2\n" {
			t.Errorf("a forgery decrypted to %q", plain)
		}
	})
}
