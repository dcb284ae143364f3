package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/tasks"
)

// member is one host on its way through a playbook. Only that host's tasks touch it.
type member struct {
	*Fleet
	spec *nodespec.Spec
	// name is the node's; "" until known, for a host listed by address.
	name     string
	enlisted bool
	// toldElsewhere says that a watch has logged that the Node is another machine.
	toldElsewhere bool

	// What inspection found. machine is nil in a run without SSH.
	machine  *observed.Host
	node     *corev1.Node
	record   *observed.Record
	lockedAt time.Time
	// contended says that another run held the host first, and ownsName that no other machine is this node.
	contended, ownsName bool
	needs               *observed.Prerequisites
	config              nodeconfig.Cluster
	// info is the fleet's, with more CAs if this host calls for that.
	info *observed.Cluster
	// etcdMember is that of a host that is to leave.
	etcdMember *observed.EtcdMember
	// mayLeave says that it has passed every check, and wouldLose that it failed the one for data.
	mayLeave, wouldLose bool
	// firstHeartbeat is the earliest that this run has read, and heardAt when it last read a fresh one.
	firstHeartbeat, heardAt time.Time

	// hold says why nothing more is done to the host.
	hold hold
	work work
	done progress

	// ailing says that it failed to serve before its restart, so that failing after is no fault of the config.
	ailing bool
	// crashed says that the kubelet was seen to exit, and aftermath what became of the old config.
	crashed   bool
	aftermath string
	summary   string
	state     *report.NodeState
}

// hold is a reason to leave a host as it is.
type hold struct {
	reason string
	// skipped says that the host is reported so, and renews that its renewals are still approved.
	skipped, renews bool
}

// progress is what this run has done to a host so far.
type progress struct {
	// endTurn gives back the turns that the host holds.
	endTurn []func()
	begun   bool
	tokenID string
	start   *start
	// registered, serving and verified are the steps of the kubelet's coming up, as seen.
	registered, serving, verified bool
	kubeadmBegun, kubeadmDone     bool
}

// start is one start of the kubelet by this run.
type start struct {
	unit observed.Unit
	// lastHeartbeat and oldCSRs are the previous kubelet's.
	lastHeartbeat time.Time
	oldCSRs       []*observed.CSR
}

// follows reports whether a request is from before this start.
func (s *start) follows(request *observed.CSR) bool {
	return slices.ContainsFunc(s.oldCSRs, func(old *observed.CSR) bool { return old.UID == request.UID })
}

func (m *member) host() string { return m.spec.Host.Name() }

func (m *member) command(command string) string { return m.commandFor(m.host(), command) }

func (m *member) enlist(shared csr.SharedPolicy) {
	if m.name != "" {
		m.approver.List(m.name, m.spec, shared)
		m.enlisted = true
	}
}

// rename makes the node's name final.
func (m *member) rename(name string) error {
	if name == m.name {
		return nil
	}
	if holder := m.roster.Assign(m.spec, name); holder != nil {
		return failure.New(failure.NameTaken,
			fmt.Sprintf("this machine's node name is %s, which is that of the host %s (%s)", name, holder.Host.Name(), holder.Where("")),
			"if the two entries are one machine, remove one; otherwise give this host a node_name of its own")
	}
	m.approver.Unlist(m.name)
	m.name = name
	if m.enlisted || m.Configure {
		m.enlist(m.Shared)
	}
	return nil
}

// refresh reads the Node and the record as they are now: another run may just have written them.
func (m *member) refresh(ctx context.Context) error {
	var recordErr error
	read := make(chan struct{})
	go func() {
		defer close(read)
		m.record, recordErr = m.client.Record(ctx, m.name)
	}()
	node, err := m.client.Node(ctx, m.name)
	<-read
	m.node = node
	return cmp.Or(err, recordErr)
}

// saveRecord stores a change to the record, and shows it to the approver at once.
func (m *member) saveRecord(ctx context.Context, change func(*observed.Record)) error {
	record, err := m.client.UpdateRecord(ctx, m.name, change)
	if err == nil {
		m.record = record
		m.view.PutRecord(record)
	}
	return err
}

// listedAtNodesAddress reports whether the inventory puts the host at an address of the Node. Unlike
// what the host says of itself, that can't be forged by breaking into it.
func (m *member) listedAtNodesAddress(ctx context.Context, node *corev1.Node) bool {
	reported := slices.DeleteFunc(observed.Addresses(node), func(address string) bool { return address == node.Name })
	listed := slices.Clone(m.spec.IPs)
	if !m.spec.SharedAddress {
		listed = append(listed, m.spec.Address)
	}
	return overlap(listed, reported) ||
		!m.spec.SharedAddress && overlap(roster.Resolve(ctx, []string{m.spec.Address})[m.spec.Address], reported)
}

// recordedHere reports whether a record is of the machine at this host's address.
func (m *member) recordedHere(record *observed.Record) bool {
	return record != nil && record.Address == m.spec.Address && (record.Host == m.host() || !m.spec.SharedAddress)
}

// endpoint returns the API's URL for this host, and whether that is settled: the kubeconfig's is a
// last resort, which differs from one controller to the next.
func (m *member) endpoint() (url string, settled bool) {
	if url = cmp.Or(m.spec.Endpoint, m.info.PublishedEndpoint); url != "" {
		return url, true
	}
	return m.client.Server(), false
}

func (m *member) endTurn() {
	for _, end := range slices.Backward(m.done.endTurn) {
		end()
	}
	m.done.endTurn = nil
}

// unnamed is the failure of a host listed by address, in a command that can't ask it its name.
func (m *member) unnamed() error {
	return failure.New(failure.InventoryInvalid,
		fmt.Sprintf("%s: %s is listed by address and has no record, so its node name is not known", m.spec.Where(""), m.host()),
		"set node_name for it, or run installer join once")
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool { return slices.Contains(b, one) })
}

// change returns a step of a plan.
func change(summary string, apply func(ctx context.Context, host tasks.Writer) error) tasks.Change {
	return tasks.Change{Summary: summary, Apply: apply}
}

func plan(changes ...tasks.Change) (tasks.Plan, error) { return tasks.Plan{Changes: changes}, nil }

func skip(reason string) (tasks.Plan, error) { return tasks.Plan{Skip: reason}, nil }

// detached gives a context for the last words of a task whose own may have ended.
func detached(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), limit)
}
