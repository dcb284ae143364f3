package csr

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// ServingFacts is what a serving request is judged by. Every name and address is canonical.
type ServingFacts struct {
	Host Host
	API  API
	// Lookups may be nil if NeedsLookups is false.
	Lookups *Lookups
}

// Host lists the names and addresses that a host may own, by where we learned them.
type Host struct {
	ControlPlane bool
	// Identity is its inventory name, node_name, node_ip and, unless shared, its ansible_host.
	Identity []string
	// Extra is its node_extra_sans.
	Extra []string
	// Pinned is what was read from the host at its first join, and kept in its record.
	Pinned []string
	// Reported is its Node's status.addresses, under --trust-node-addresses.
	Reported []string
}

// API is how clients know the API server. The cluster's CA signs kubelets' certificates too, so
// one with such a name can pose as the API server.
type API struct {
	// Endpoints are what clients dial, which may be a virtual address.
	Endpoints []string
	// SANs are those of the API server's certificate.
	SANs []string
	// ControlPlaneHosts is how many hosts may stand behind an endpoint.
	ControlPlaneHosts int
}

// Lookups holds the facts that cost requests to DNS or the API.
type Lookups struct {
	// Resolved is what the host's declared names resolve to.
	Resolved []string
	// Claimants says which other host or Node has a SAN of the request, such as "host node2".
	Claimants map[string]string
	Services  Services
}

// Services is the cluster's Service names and addresses.
type Services struct {
	// Domain is the cluster's DNS domain.
	Domain string
	Ranges []netip.Prefix
	// Owners maps each Service's addresses, and its NAME.NAMESPACE, to NAMESPACE/NAME.
	Owners map[string]string
}

// NeedsLookups reports whether a request asks for more than the inventory plainly declares.
func (f ServingFacts) NeedsLookups(r *Request) bool {
	return r.FromNode() && slices.ContainsFunc(r.SANs(), func(san string) bool {
		return !slices.Contains(f.Host.Identity, san) && (f.API.has(san) || !slices.Contains(f.Host.Extra, san))
	})
}

// dnsName is laxer than RFC 1123 by the underscore, which real hostnames have.
var dnsName = regexp.MustCompile(`^(?i:[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?)$`)

func reviewServing(r *Request, body *x509.CertificateRequest, facts Facts) Verdict {
	if !r.FromNode() {
		return refuse("its requester %q is not %s itself", r.User, facts.Node)
	}
	for _, name := range body.DNSNames {
		if strings.Contains(name, "*") {
			return refuse("%q is a wildcard", name)
		}
		if !dnsName.MatchString(name) {
			return refuse("%q is not a DNS name", name)
		}
	}
	sans := SANs(body.DNSNames, body.IPAddresses)
	if len(sans) == 0 {
		return refuse("it has no DNS or IP SAN")
	}
	var reasons, unlisted []string
	for _, san := range sans {
		reason, grantable := facts.Serving.objection(san, facts.Node)
		if reason != "" {
			reasons = append(reasons, reason)
		}
		if grantable {
			unlisted = append(unlisted, san)
		}
	}
	if len(reasons) > 0 {
		return Verdict{Reason: strings.Join(reasons, "; "), Unlisted: unlisted}
	}
	return approve("the host owns " + strings.Join(sans, ", "))
}

// objection says why the host may not have a SAN, or "" if it may; and whether listing the SAN in
// node_extra_sans is the remedy.
func (f ServingFacts) objection(san, node string) (reason string, grantable bool) {
	host := f.Host
	switch {
	case IsLoopback(san):
		return san + " is loopback", false
	case f.API.has(san):
		return f.objectionToAPIName(san), false
	case slices.Contains(host.Identity, san), slices.Contains(host.Extra, san):
		return "", false
	}
	if owner := f.otherOwner(san); owner != "" {
		return fmt.Sprintf("%s belongs to %s", san, owner), false
	}
	if anyMatches(host.Extra, san) ||
		slices.Contains(slices.Concat(f.Lookups.Resolved, host.Pinned, host.Reported), san) {
		return "", false
	}
	return fmt.Sprintf("%s is not known to belong to %s", san, node), true
}

func (f ServingFacts) objectionToAPIName(san string) string {
	host := f.Host
	objection := san + " is the API's name"
	if IsAddress(san) {
		objection = san + " is the API's address"
	}
	if !host.ControlPlane || isAPIService(san) {
		return objection
	}
	if slices.Contains(host.Identity, san) {
		return ""
	}
	if owner := f.otherOwner(san); owner != "" {
		return fmt.Sprintf("%s, and belongs to %s", objection, owner)
	}
	endpoint := slices.Contains(f.API.Endpoints, san)
	switch {
	case slices.Contains(f.Lookups.Resolved, san):
	case slices.Contains(host.Pinned, san) && (!endpoint || f.API.ControlPlaneHosts == 1):
	case slices.Contains(host.Extra, san) && !endpoint:
	default:
		return objection + ", and may be shared: only the host's ansible_host or node_ip shows that it is its own"
	}
	return ""
}

// otherOwner names the Service, host or Node that has a SAN, or returns "".
func (f ServingFacts) otherOwner(san string) string {
	if f.Lookups == nil {
		return "someone, for all that is known" // fail closed
	}
	services := f.Lookups.Services
	if service, ok := services.Owners[san]; ok {
		return "Service " + service
	}
	if address, err := netip.ParseAddr(san); err == nil {
		for _, network := range services.Ranges {
			if network.Contains(address) {
				return "the Service range " + network.String()
			}
		}
	}
	if isAPIService(san) || strings.HasSuffix(san, ".svc") || strings.HasSuffix(san, ".svc.cluster.local") ||
		services.Domain != "" && strings.HasSuffix(san, ".svc."+services.Domain) {
		return "the cluster's Services"
	}
	return f.Lookups.Claimants[san]
}

func (a API) has(san string) bool {
	return isAPIService(san) || slices.Contains(a.Endpoints, san) || anyMatches(a.SANs, san)
}

func isAPIService(san string) bool {
	return san == "kubernetes" || san == "kubernetes.default" || san == "kubernetes.default.svc" ||
		strings.HasPrefix(san, "kubernetes.default.svc.")
}
