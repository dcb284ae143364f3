package facts

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
)

// networkScript asks the kernel which route it would take to Ansible's two addresses. It sends nothing.
const networkScript = `if has ip; then
	section links; ip -o link
	section addresses; ip -o addr
	section route4; ip -4 route get 8.8.8.8
	section route6; ip -6 route get 2404:6800:400a:800::1012
fi`

// link is a network interface.
type link struct {
	facts      facts
	ipv4, ipv6 []facts
}

func parseNetwork(s hostcmd.Sections, f facts) {
	if _, ok := s["links"]; !ok {
		return
	}
	links, names := map[string]*link{}, []string{}
	for _, line := range hostcmd.Lines(s["links"]) {
		name, _, _ := strings.Cut(strings.TrimSuffix(word(line, 1), ":"), "@")
		links[name], names = parseLink(name, line), append(names, name)
	}
	all := map[string][]string{"inet": {}, "inet6": {}}
	for _, line := range hostcmd.Lines(s["addresses"]) {
		link, family := links[word(line, 1)], word(line, 2)
		if link == nil || all[family] == nil {
			continue
		}
		if ip := link.addAddress(line); ip != nil && !ip.IsLoopback() {
			all[family] = append(all[family], ip.String())
		}
	}
	for name, link := range links {
		// An interface can have any name, even that of another fact.
		if name = strings.NewReplacer("-", "_", ":", "_").Replace(name); f[name] == nil {
			f[name] = link.describe()
		}
	}
	f.add(facts{
		"interfaces": names, "all_ipv4_addresses": all["inet"], "all_ipv6_addresses": all["inet6"],
		"default_ipv4": defaultRoute(s["route4"], links), "default_ipv6": defaultRoute(s["route6"], links),
	})
}

func parseLink(name, line string) *link {
	state := strings.Split(strings.Trim(word(line, 2), "<>"), ",")
	described := facts{
		"device": name, "mtu": number(after(line, "mtu")), "type": "unknown",
		"active":  slices.Contains(state, "UP") && after(line, "state") != "DOWN",
		"promisc": slices.Contains(state, "PROMISC"),
	}
	if mac := after(line, "link/ether"); mac != "" {
		described["type"], described["macaddress"] = "ether", mac
	} else if slices.Contains(state, "LOOPBACK") {
		described["type"] = "loopback"
	}
	return &link{facts: described}
}

func (l *link) addAddress(line string) net.IP {
	cidr := word(line, 3)
	if _, prefix, ok := strings.Cut(after(line, "peer"), "/"); ok {
		cidr += "/" + prefix
	}
	ip, network, err := net.ParseCIDR(cidr)
	if err != nil {
		return nil
	}
	ones, _ := network.Mask.Size()
	address := facts{"address": ip.String(), "prefix": strconv.Itoa(ones)}
	if word(line, 2) == "inet6" {
		address["scope"] = after(line, "scope")
		l.ipv6 = append(l.ipv6, address)
		return ip
	}
	address.add(facts{
		"netmask": net.IP(network.Mask).String(), "network": network.IP.String(), "broadcast": after(line, "brd"),
	})
	l.ipv4 = append(l.ipv4, address)
	return ip
}

func (l *link) describe() facts {
	described := facts{}
	described.add(l.facts)
	if len(l.ipv4) > 0 {
		described["ipv4"] = l.ipv4[0]
	}
	if len(l.ipv4) > 1 {
		described["ipv4_secondaries"] = l.ipv4[1:]
	}
	if len(l.ipv6) > 0 {
		described["ipv6"] = l.ipv6
	}
	return described
}

func defaultRoute(route string, links map[string]*link) facts {
	name, source := after(route, "dev"), after(route, "src")
	link := links[name]
	if link == nil || source == "" {
		return facts{}
	}
	described := facts{
		"interface": name, "alias": name, "address": source, "mtu": link.facts["mtu"], "type": link.facts["type"],
	}
	if gateway := after(route, "via"); gateway != "" {
		described["gateway"] = gateway
	}
	if mac, ok := link.facts["macaddress"]; ok {
		described["macaddress"] = mac
	}
	for _, address := range slices.Concat(link.ipv4, link.ipv6) {
		if address["address"] == source {
			described.add(address)
		}
	}
	return described
}
