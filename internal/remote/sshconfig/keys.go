package sshconfig

import (
	"crypto/rsa"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

func certificateAlgorithm(name string) string {
	return strings.TrimSuffix(name, "@openssh.com") + "-cert-v01@openssh.com"
}

// plainKey returns a key, or the key that it certifies. An agent's key shows what it is only once parsed.
func plainKey(key ssh.PublicKey) (plain ssh.PublicKey, certified bool) {
	if parsed, err := ssh.ParsePublicKey(key.Marshal()); err == nil {
		key = parsed
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key, true
	}
	return key, false
}

// CheckKeySize applies RequiredRSASize to a host's or a user's key.
func (h *Host) CheckKeySize(key ssh.PublicKey) error {
	key, _ = plainKey(key)
	if known, ok := key.(ssh.CryptoPublicKey); ok {
		if public, ok := known.CryptoPublicKey().(*rsa.PublicKey); ok && public.N.BitLen() < h.MinRSABits {
			return fmt.Errorf("it has %d bits, and RequiredRSASize is %d", public.N.BitLen(), h.MinRSABits)
		}
	}
	return nil
}

// SignatureAlgorithms returns those with which PubkeyAcceptedAlgorithms lets a user's key sign.
func (h *Host) SignatureAlgorithms(key ssh.PublicKey) []string {
	key, certified := plainKey(key)
	algorithms := []string{key.Type()}
	if key.Type() == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSA}
	}
	return slices.DeleteFunc(algorithms, func(name string) bool {
		if certified {
			name = certificateAlgorithm(name)
		}
		return h.KeyAlgorithms != nil && !slices.Contains(h.KeyAlgorithms, name)
	})
}
