package vault

import (
	"encoding/json"
	"sync"

	"github.com/installer/installer/internal/base/problem"
)

// Value is one encrypted value, a value.Sealed. Printing or marshalling it never decrypts it.
type Value struct {
	text string
	open func() (string, error)
}

// Seal returns the value of the vault text found at a file's line. It checks the text's form now,
// and the password only when the value is opened: a run may not need it.
func (s *Secrets) Seal(file string, line int, text string) (*Value, error) {
	if _, err := parse(text); err != nil {
		return nil, problem.Problem{File: file, Line: line, Message: err.Error()}
	}
	return &Value{text: text, open: sync.OnceValues(func() (string, error) {
		plain, err := s.Decrypt([]byte(text))
		if err != nil {
			return "", problem.Problem{File: file, Line: line, Message: err.Error()}
		}
		return string(plain), nil
	})}, nil
}

// Open returns the plain text. It is safe for concurrent use, and decrypts only once.
func (v *Value) Open() (string, error) { return v.open() }

func (v *Value) String() string { return "(encrypted)" }

// MarshalJSON writes the value still encrypted, as ansible-inventory does.
func (v *Value) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"__ansible_vault": v.text})
}

// DecryptFile is Decrypt for a whole file's text. Its error is a problem.Problem.
func (s *Secrets) DecryptFile(name string, text []byte) ([]byte, error) {
	plain, err := s.Decrypt(text)
	if err != nil {
		return nil, problem.Problem{File: name, Message: err.Error()}
	}
	return plain, nil
}
