package jinja

import (
	"math/big"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// These are ansible.utils' filters, under their short names too. They answer false for what is
// not an address, and None for a question that does not apply to it.
func init() {
	for name, body := range map[string]pluginFunc{
		"ipaddr": ipFilter(0), "ipv4": ipFilter(4), "ipv6": ipFilter(6),
		"ipwrap": plain(ipWrap), "nthhost": nthHost, "ipmath": ipMath,
	} {
		filters.add(map[string]pluginFunc{name + " ansible.utils." + name + " ansible.netcommon." + name: body})
	}
}

// address is an IP address, with or without a prefix length.
type address struct {
	netip.Prefix
	text      string
	hasPrefix bool
}

var numericAddress = regexp.MustCompile(`^\d+(/\d+)?$`)

func parseAddress(v any) (address, bool) {
	if is[bool](v) || !truthy(v) || isCollection(v) {
		return address{}, false
	}
	text := str(v)
	if numericAddress.MatchString(text) {
		fail("an address written as one number, %s, is not supported", text)
	}
	host, mask, hasPrefix := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if err != nil || ip.Zone() != "" {
		return address{}, false
	}
	bits := ip.BitLen()
	if hasPrefix {
		bits = prefixLength(mask, ip.BitLen())
	}
	a := address{netip.PrefixFrom(ip, bits), text, hasPrefix}
	return a, a.IsValid()
}

// prefixLength reads a number of bits, a netmask or a hostmask. It is negative for anything else.
func prefixLength(mask string, width int) int {
	if bits, ok := parseInt(mask, 10); ok {
		return bits
	}
	ip, _ := netip.ParseAddr(mask)
	raw := ip.AsSlice()
	for range 2 {
		if ones, bits := net.IPMask(raw).Size(); bits == width {
			return ones
		}
		raw = mapped(raw, func(b byte) byte { return ^b })
	}
	return -1
}

func (a address) version() int {
	if a.Addr().Is4() {
		return 4
	}
	return 6
}

func (a address) hostBits() int          { return a.Addr().BitLen() - a.Bits() }
func (a address) size() *big.Int         { return new(big.Int).Lsh(big.NewInt(1), uint(a.hostBits())) }
func (a address) network() netip.Addr    { return a.Masked().Addr() }
func (a address) isNetwork() bool        { return a.Addr() == a.network() }
func (a address) netmask() (mask []byte) { return net.CIDRMask(a.Bits(), a.Addr().BitLen()) }

// nth counts from the start of the network, or from its end if negative.
func (a address) nth(n int) (netip.Addr, bool) {
	offset := big.NewInt(int64(n))
	if n < 0 {
		offset.Add(offset, a.size())
	}
	if offset.Sign() < 0 || offset.Cmp(a.size()) >= 0 {
		return netip.Addr{}, false
	}
	return addToAddress(a.network(), offset), true
}

func addToAddress(ip netip.Addr, offset *big.Int) netip.Addr {
	n := new(big.Int).SetBytes(ip.AsSlice())
	if n.Add(n, offset); n.Sign() < 0 || n.BitLen() > ip.BitLen() {
		fail("the result is outside the range of IP addresses")
	}
	return fromBytes(n.FillBytes(ip.AsSlice()))
}

func fromBytes(raw []byte) netip.Addr {
	ip, _ := netip.AddrFromSlice(raw)
	return ip
}

func (a address) last() netip.Addr {
	ip, _ := a.nth(-1)
	return ip
}

// usable gives the first or last address that a host can have.
func (a address) usable(edge, inner netip.Addr) any {
	if !a.hasPrefix {
		fail("%s is not a network", a.text)
	}
	if a.hostBits() == 1 {
		return edge.String()
	}
	return when(a.hostBits() > 1, inner.String())
}

func when(applies bool, v any) any {
	if applies {
		return v
	}
	return nil
}

var addressQueries = map[string]func(a address) any{
	"": func(a address) any {
		if a.hasPrefix {
			return a.String()
		}
		return a.Addr().String()
	},
	"address": func(a address) any {
		return when(!a.isNetwork() || a.hostBits() <= 1 || a.version() == 6, a.Addr().String())
	},
	"address/prefix": func(a address) any {
		if a.hostBits() > 1 && (a.isNetwork() || a.Addr() == a.last()) {
			return false
		}
		return a.String()
	},
	"bool":         func(address) any { return true },
	"broadcast":    func(a address) any { return when(a.hostBits() > 1, a.last().String()) },
	"cidr":         func(a address) any { return a.String() },
	"first_usable": func(a address) any { return a.usable(a.network(), a.network().Next()) },
	"last_usable":  func(a address) any { return a.usable(a.last(), a.last().Prev()) },
	"host":         func(a address) any { return when(!a.isNetwork() || a.hostBits() <= 1, a.String()) },
	"hostmask": func(a address) any {
		return fromBytes(mapped(a.netmask(), func(b byte) byte { return ^b })).String()
	},
	"net":     func(a address) any { return when(a.isNetwork() && a.hostBits() > 0, a.String()) },
	"netmask": func(a address) any { return fromBytes(a.netmask()).String() },
	"network": func(a address) any { return a.network().String() },
	"prefix":  func(a address) any { return a.Bits() },
	"size":    func(a address) any { return fitInt(a.size()) },
	"subnet":  func(a address) any { return a.Masked().String() },
	"version": func(a address) any { return a.version() },
	"wrap":    func(a address) any { return a.wrapped() },
}

var addressQueryAliases = map[string]string{
	"ip": "address", "host/prefix": "address/prefix",
	"network/prefix": "subnet", "network_id": "network", "wildcard": "hostmask",
}

func (a address) wrapped() string {
	switch {
	case a.version() == 4:
		return a.text
	case a.hasPrefix:
		return "[" + a.Addr().String() + "]/" + strconv.Itoa(a.Bits())
	}
	return "[" + a.Addr().String() + "]"
}

// addressQuery reads a query: a name, a position in the network, or a network to be inside.
func addressQuery(query string) func(address) any {
	if name, ok := addressQueryAliases[query]; ok {
		query = name
	}
	if answer, ok := addressQueries[query]; ok {
		return answer
	}
	if n, ok := parseInt(query, 10); ok {
		return func(a address) any {
			if a.hostBits() == 0 {
				return addressQueries[""](a)
			}
			if ip, ok := a.nth(n); ok {
				return netip.PrefixFrom(ip, a.Bits()).String()
			}
			return false
		}
	}
	outer, ok := parseAddress(query)
	if !ok {
		fail("the query %q is unknown or not supported", query)
	}
	return func(a address) any { return when(outer.Contains(a.Addr()) && outer.Bits() <= a.Bits(), a.text) }
}

func ipFilter(version int) pluginFunc {
	return func(v any, c *call) any {
		query := addressQuery(str(c.bind("query", "")[0]))
		answer := func(v any) any {
			if a, ok := parseAddress(v); ok && (version == 0 || version == a.version()) {
				return query(a)
			}
			return false
		}
		if l, ok := v.(*list); ok {
			return newList(filtered(mapped(l.all(), answer), truthy))
		}
		if !is[int](v) && !is[bool](v) {
			asString(v)
		}
		return answer(v)
	}
}

func ipWrap(v any) any {
	wrapOne := func(v any) any {
		if a, ok := parseAddress(v); ok {
			return a.wrapped()
		}
		return v
	}
	switch v := v.(type) {
	case *list:
		return newList(mapped(v.all(), wrapOne))
	case bool:
		return v
	}
	if a, ok := parseAddress(asString(v)); ok {
		return wrapOne(addressQueries[""](a)) // outside a list, a netmask also becomes a length
	}
	return v
}

func nthHost(v any, c *call) any {
	n, isNumber := parseInt(str(c.bind("query", required)[0]), 10)
	if a, ok := parseAddress(v); ok && isNumber {
		if ip, ok := a.nth(n); ok {
			return ip.String()
		}
	}
	return false
}

func ipMath(v any, c *call) any {
	amount, isNumber := parseInt(str(c.bind("amount", required)[0]), 10)
	a, ok := parseAddress(v)
	if !ok || !isNumber {
		fail("needs an IP address and a whole number")
	}
	return addToAddress(a.Addr(), big.NewInt(int64(amount))).String()
}
