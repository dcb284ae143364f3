package machine

import (
	"context"
	"slices"
	"strings"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// ReadAddressing reads what a kubelet of this name would pick its address from.
func ReadAddressing(ctx context.Context, host tasks.Host, name string) (*observed.Addressing, error) {
	found, err := probe(ctx, host, "addressing", name)
	return parseAddressing(found), err
}

func parseAddressing(found hostcmd.Sections) *observed.Addressing {
	addressing := &observed.Addressing{Known: found.Has("addresses")}
	isIPv6 := func(address string) bool { return strings.Contains(address, ":") }
	for _, ipv6 := range []bool{false, true} { // the kubelet prefers IPv4
		for line := range strings.Lines(found["named"]) {
			address, _, _ := strings.Cut(line, " ")
			if address = csr.Canonical(address); csr.IsAddress(address) && isIPv6(address) == ipv6 &&
				!slices.Contains(addressing.Named, address) {
				addressing.Named = append(addressing.Named, address)
			}
		}
		for _, device := range defaultRoutes(found, ipv6) {
			// Where the interface has no address, as under BGP unnumbered, the kubelet takes one from lo.
			for _, address := range slices.Concat(addressesOf(found, device), addressesOf(found, "lo")) {
				if isIPv6(address) == ipv6 {
					addressing.Routed = append(addressing.Routed, address)
				}
			}
		}
	}
	return addressing
}

// defaultRoutes returns their interfaces, from the kernel's tables in /proc.
func defaultRoutes(found hostcmd.Sections, ipv6 bool) (devices []string) {
	isZero := func(hex string) bool { return strings.Trim(hex, "0") == "" }
	table := found["routes4"]
	if ipv6 {
		table = found["routes6"]
	}
	for line := range strings.Lines(table) {
		switch words := strings.Fields(line); {
		case !ipv6 && len(words) > 2 && isZero(words[1]):
			devices = append(devices, words[0])
		case ipv6 && len(words) == 10 && isZero(words[0]) && !isZero(words[4]): // it must have a gateway
			devices = append(devices, words[9])
		}
	}
	return devices
}

func addressesOf(found hostcmd.Sections, device string) (addresses []string) {
	for line := range strings.Lines(found["addresses"]) {
		if words := strings.Fields(line); len(words) > 1 && words[1] == device {
			addresses = append(addresses, parseAddresses(line)...)
		}
	}
	return addresses
}
