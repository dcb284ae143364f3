package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// AwaitCertificates waits until those on the host are good. The API's word is not enough: Ready lags,
// and a stock API server says "ok" of a kubelet with any certificate at all.
func AwaitCertificates(a Attempt, facts observed.Facts) (*Obstacle, Need) {
	kind, fault := certificateFault(a.Setup, facts)
	if fault == "" {
		return nil, nil
	}
	fault = fmt.Sprintf("the %s certificate on the host %s", kind, fault)
	if found := waitFor(a, facts).stuck(kind); found != nil {
		found.Failure = WithEvidence(found.Failure, "certificate", fault)
		return found, nil
	}
	return obstacle(30*time.Second, failure.NotServing, fault, "run again; if that does not mend it, "+
		"see that no later drop-in replaces the kubelet's command line: systemctl cat kubelet"), nil
}

// certificateFault says which of the host's certificates is wrong and how; "" if neither is.
func certificateFault(setup Setup, facts observed.Facts) (kind csr.Kind, fault string) {
	host := facts.Host
	switch lacks := host.Serving.Lacks(facts.Node.Addresses()); {
	case !host.Client.ValidAt(facts.Now):
		return csr.Client, "is missing or has expired"
	case unfitClient(host, facts, setup):
		return csr.Client, "is not this node's, or not signed by the cluster's CA"
	case !setup.SignedServing:
	case !host.Serving.ValidAt(facts.Now):
		return csr.Serving, "is missing or has expired"
	case !setup.Managed:
	case !host.Serving.SignedBy(facts.Cluster.CACerts):
		return csr.Serving, "is not signed by the cluster's CA"
	case len(lacks) > 0:
		return csr.Serving, "does not cover " + strings.Join(lacks, ", ")
	}
	return "", ""
}

// CertifiedCondition returns the condition of a node whose certificates AwaitCertificates has accepted.
func CertifiedCondition(a Attempt, facts observed.Facts) Condition {
	serving := facts.Host.Serving
	condition := Condition{Ready: facts.Node.Ready(), Serving: a.Has(Serving)}
	if !a.SignedServing {
		if serving = facts.Host.SelfSigned; serving.Readable() && !serving.ValidAt(facts.Now) {
			condition.Warnings = []string{fmt.Sprintf(
				"%s serves a self-signed certificate that has expired; to have the cluster sign one: %s",
				a.Want.Host.Name(), a.Want.Command("join --adopt"))}
		}
	}
	condition.Expiry = observed.Expiry{Client: facts.Host.Client.Expiry(), Serving: serving.Expiry()}
	return condition
}
