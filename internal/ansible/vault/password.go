package vault

import (
	"bytes"
	"context"
	"os"

	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
)

// ReadPassword returns the password in a file or, if the file is a program, the one it prints.
func ReadPassword(ctx context.Context, path string) ([]byte, error) {
	raw, cutset, err := readPasswordFile(ctx, path)
	if err != nil {
		return nil, err
	}
	password, err := textfile.ToUTF8(path, raw) // not Text: a password may be random bytes
	if err != nil {
		return nil, err
	}
	password = bytes.Trim(password, cutset)
	if len(password) == 0 {
		return nil, problem.Problem{File: path, Message: "gives an empty vault password"}
	}
	return password, nil
}

// readPasswordFile also returns the characters that Ansible trims from that kind of file.
func readPasswordFile(ctx context.Context, path string) (raw []byte, cutset string, err error) {
	if textfile.IsProgram(path) {
		raw, err = textfile.Output(ctx, path, os.Stderr)
		return raw, "\r\n", err
	}
	raw, err = textfile.ReadRaw(path)
	if err == nil && bytes.HasPrefix(raw, []byte("#!/")) && bytes.Contains(bytes.TrimSpace(raw), []byte("\n")) {
		err = textfile.NotExecutable(path)
	}
	return raw, " \t\r\n\v\f", err
}
