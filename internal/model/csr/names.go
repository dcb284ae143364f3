package csr

import (
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Canonical returns the one spelling of a name or address that comparisons use.
func Canonical(name string) string {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Unmap().WithZone("").String()
	}
	return strings.TrimSuffix(strings.ToLower(name), ".")
}

// SANs returns a certificate's or a request's names and addresses in canonical form.
func SANs(names []string, addresses []net.IP) []string {
	var all []string
	for _, name := range names {
		all = append(all, Canonical(name))
	}
	for _, address := range addresses {
		all = append(all, Canonical(address.String()))
	}
	return all
}

// IsAddress reports whether a canonical name is an IP address.
func IsAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// IsLoopback reports whether a canonical name or address means "this machine" to whoever uses it.
func IsLoopback(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	first, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"localhost", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback"}, first) ||
		strings.HasSuffix(name, ".localhost")
}

// IsPattern reports whether an entry of node_extra_sans is a glob or a CIDR.
func IsPattern(entry string) bool { return strings.ContainsAny(entry, "*/") }

// matches reports whether a name, a glob or a CIDR covers a SAN. A glob's * stays within one label
// and covers no address.
func matches(entry, san string) bool {
	if entry == san {
		return true
	}
	if address, err := netip.ParseAddr(san); err == nil {
		network, err := netip.ParsePrefix(entry)
		return err == nil && network.Contains(address)
	}
	if !strings.Contains(entry, "*") {
		return false
	}
	ok, _ := path.Match(strings.ReplaceAll(entry, ".", "/"), strings.ReplaceAll(san, ".", "/"))
	return ok
}

func anyMatches(entries []string, san string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return matches(entry, san) })
}

var leadingZeros = regexp.MustCompile(`(\D)0+(\d)`)

// Stem is a node's name without its domain, case, punctuation and leading zeros. It serves to
// explain a missing request, never to approve one.
func Stem(name string) string {
	if IsAddress(name) {
		return name
	}
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return leadingZeros.ReplaceAllString(strings.ReplaceAll(strings.ReplaceAll(short, "-", ""), "_", ""), "$1$2")
}
