package plan

import (
	"slices"
	"time"

	"github.com/installer/installer/internal/model/observed"
)

// Attempt is a decision, and how far a run has got with it.
type Attempt struct {
	Decision
	Progress
}

// Progress is what a run has done to a host, and seen come of it.
type Progress struct {
	Reached Milestone
	// TokenID is that of the bootstrap token that the host was given, if it was.
	TokenID string
	// Start is the last start of the kubelet by this run, or nil.
	Start  *Start
	Before Baseline
	// Failure is the code that the host's first failed task had, or "".
	Failure string
}

// Milestone is a set of things that have happened.
type Milestone int

// The milestones.
const (
	ConfigBegun Milestone = 1 << iota
	KubeadmBegun
	KubeadmDone
	// Registered, Serving and Verified are the stages of the kubelet's coming up.
	Registered
	Serving
	Verified
	// InForce and PodStarted are the checks that follow, and Back says that the node has passed every one.
	InForce
	PodStarted
	Back
	// Completed says that every check of a join has passed, or had nothing to check yet.
	Completed
	Crashed
	// LostPods says that the restarted kubelet has ended pods.
	LostPods
)

// Has reports whether a milestone has been reached.
func (p Progress) Has(milestone Milestone) bool { return p.Reached&milestone != 0 }

// Start is one start of a kubelet.
type Start struct {
	// At is by the host's clock.
	At time.Time
	// LastHeartbeat and OldCSRs are the previous kubelet's.
	LastHeartbeat time.Time
	OldCSRs       []*observed.CSR
}

// isOld reports whether a request is from before the start, if there was one.
func (s *Start) isOld(request *observed.CSR) bool {
	return s != nil && slices.ContainsFunc(s.OldCSRs, func(old *observed.CSR) bool { return old.UID == request.UID })
}

// StartIsPending reports whether the kubelet is to be started and has not been, as under --check.
// There is then nothing to wait for.
func (a Attempt) StartIsPending() bool { return a.Restart() != "" && a.Start == nil }
