package observed

import (
	"slices"

	certsv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/installer/installer/internal/model/csr"
)

// CSR is a kubelet's request as it was last seen. It is never changed: a new one replaces it.
type CSR struct {
	*csr.Request
	UID types.UID
	// JustIssued says that this run saw it being signed.
	JustIssued bool
	// Object is kept only while the request is pending.
	Object *certsv1.CertificateSigningRequest
}

// Review is what this run made of a pending CSR.
type Review struct {
	CSR *CSR
	csr.Verdict
	Renewal bool
	// DryRun says that the approval was not sent, so no certificate will come of it.
	DryRun bool
	// Err says why the approval could not be made or, for a refusal, the facts not gathered.
	Err error
}

// Reviewed returns the CSR of a review as it is now, or nil if it is gone.
func (n Node) Reviewed(review Review) *CSR {
	if i := slices.IndexFunc(n.CSRs, func(r *CSR) bool { return r.UID == review.CSR.UID }); i >= 0 {
		return n.CSRs[i]
	}
	return nil
}
