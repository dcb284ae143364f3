// Package vault decrypts Ansible Vault's formats 1.1 and 1.2.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// The format fixes these.
const (
	magic      = "$ANSIBLE_VAULT"
	iterations = 10000
	keySize    = 32
)

var (
	errNoPassword    = errors.New("encrypted with Ansible Vault; give its password with --vault-password-file")
	errWrongPassword = errors.New(
		"no vault password decrypts this; check --vault-password-file, and that the encrypted text was not edited")
	errNoHeader = errors.New(
		"vault text must start with a line like $ANSIBLE_VAULT;1.1;AES256; paste the whole output of ansible-vault")
	errUnsupported = errors.New(
		"only vault formats 1.1 and 1.2 with AES256 are supported; encrypt it again with a current ansible-vault")
	errDamaged = errors.New(
		"the vault text is damaged or cut short; restore it, or encrypt it again with ansible-vault")
)

// Secrets is the passwords that the user gave. A nil *Secrets has none.
type Secrets struct {
	passwords [][]byte
}

// NewSecrets returns secrets that try each password in turn, whatever a vault's ID.
func NewSecrets(passwords ...[]byte) *Secrets { return &Secrets{passwords: passwords} }

// IsEncrypted reports whether text starts with a vault header.
func IsEncrypted(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte(magic+";"))
}

// Decrypt returns the plain text of a vault.
func (s *Secrets) Decrypt(text []byte) ([]byte, error) {
	sealed, err := parse(string(text))
	if err != nil {
		return nil, err
	}
	if s == nil || len(s.passwords) == 0 {
		return nil, errNoPassword
	}
	for _, password := range s.passwords {
		if plain, err := sealed.open(password); !errors.Is(err, errWrongPassword) {
			return plain, err
		}
	}
	return nil, errWrongPassword
}

type envelope struct {
	salt, mac, ciphertext []byte
}

// parse reads a header line, then the hex of three lines of hex.
func parse(text string) (envelope, error) {
	words := strings.Fields(text)
	if len(words) == 0 || !strings.HasPrefix(words[0], magic+";") {
		return envelope{}, errNoHeader
	}
	header := strings.Split(words[0], ";")
	if len(header) < 3 || (header[1] != "1.1" && header[1] != "1.2") || header[2] != "AES256" {
		return envelope{}, errUnsupported
	}
	body := words[1:]
	if _, rest, ok := strings.Cut(strings.TrimSpace(text), "\n"); ok && len(header) > 3 {
		body = strings.Fields(rest) // a vault ID may hold spaces
	}
	inner, err := hex.DecodeString(strings.Join(body, ""))
	lines := strings.SplitN(string(inner), "\n", 3)
	if err != nil || len(lines) != 3 {
		return envelope{}, errDamaged
	}
	var parts [3][]byte
	for i, line := range lines {
		if parts[i], err = hex.DecodeString(line); err != nil || len(parts[i]) == 0 {
			return envelope{}, errDamaged
		}
	}
	if len(parts[1]) != sha256.Size || len(parts[2])%aes.BlockSize != 0 {
		return envelope{}, errDamaged
	}
	return envelope{salt: parts[0], mac: parts[1], ciphertext: parts[2]}, nil
}

func (e envelope) open(password []byte) ([]byte, error) {
	keys, err := pbkdf2.Key(sha256.New, string(password), e.salt, iterations, 2*keySize+aes.BlockSize)
	if err != nil {
		return nil, err
	}
	cipherKey, macKey, counter := keys[:keySize], keys[keySize:2*keySize], keys[2*keySize:]
	mac := hmac.New(sha256.New, macKey)
	mac.Write(e.ciphertext)
	if !hmac.Equal(mac.Sum(nil), e.mac) {
		return nil, errWrongPassword
	}
	block, err := aes.NewCipher(cipherKey)
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(e.ciphertext))
	cipher.NewCTR(block, counter).XORKeyStream(plain, e.ciphertext)
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, errDamaged
	}
	return plain[:len(plain)-padding], nil
}
