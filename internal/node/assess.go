package node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
)

// work is the smallest repair of a host. Its zero value is a healthy host that another tool joined.
type work struct {
	// blank says that the host is not a node yet, and managed that its config is ours.
	blank, managed bool
	// files are those of the config that are to be written.
	files []nodeconfig.File
	// ignition takes their place on a host whose config comes from --ignition. Preflight sets it.
	ignition *ignition.Plan
	// discard lists certificates that the kubelet would otherwise keep, or crash on.
	discard []string
	token   bool
	// restart says why the kubelet must be started; "" if it need not be.
	restart string
	// working says that the kubelet is doing its job now, so that a restart has to await its turn.
	working bool
	enable  bool
	// kubeadm says that the host is to join the control plane, which kubeadm does.
	kubeadm bool
}

const (
	notJoined     = "it has not joined"
	configDiffers = "its config differs"
)

// assess compares what inspection found with what should be.
func (m *member) assess() work {
	state, now := m.machine, m.client.Now()
	w := work{blank: !state.Client.Exists && (!state.Kubeconfig.Exists || m.node == nil)}
	if m.spec.Role == nodespec.ControlPlane && (w.blank || m.kubeadmUnfinished()) {
		return work{blank: true, managed: true, kubeadm: true, token: true, restart: notJoined, files: nodeconfig.DropIns(m.config, m.nodeConfig())}
	}
	w.managed, w.ignition = (w.blank || state.Managed() || m.Adopt) && !m.usesIgnition(), m.work.ignition
	w.enable = (w.managed || w.ignition != nil) && state.Kubelet.Disabled()
	w.token = !state.Client.ValidAt(now) || m.unfitClient(state, w) || !w.managed && !state.Kubeconfig.Exists
	w.working = !w.token && state.Kubelet.Running() && m.node != nil

	configChanges := w.ignition != nil && len(w.ignition.Changes) > 0
	if w.managed {
		w.files, configChanges = m.differingFiles(w)
	}
	if state.Client.Exists && m.unfitClient(state, w) {
		w.discard = append(w.discard, nodeconfig.ClientCertPath)
	}
	if state.Serving.Exists && (!state.Serving.Readable() || w.managed && m.wantsSignedServing(w) && !state.Serving.SignedBy(m.info.CACerts)) {
		w.discard = append(w.discard, nodeconfig.ServingCertPath)
	}

	switch {
	case w.blank:
		w.restart = notJoined
	case w.token && !m.unfitClient(state, w) && state.Kubeconfig.Exists:
		w.restart = "its client certificate had expired"
	case w.token:
		w.restart = "its credentials were lost or damaged"
	case !state.Kubelet.Running():
		w.restart = "it was not running"
	case m.node == nil:
		w.restart = "its Node was missing"
	case configChanges:
		w.restart = configDiffers
	case state.Unverified:
		w.restart = "an earlier run did not finish"
	case len(w.discard) > 0 || m.wantsSignedServing(w) && (!state.Serving.ValidAt(now) || w.managed && len(state.Serving.Lacks(observed.Addresses(m.node))) > 0) && !m.servingCertificateOnItsWay():
		w.restart = "it had no usable serving certificate, and had not asked for one"
	}
	return w
}

// unfitClient reports whether a client certificate would be of no use even if it had not expired.
// Another tool's cluster may sign them with a CA of their own.
func (m *member) unfitClient(state *observed.Host, w work) bool {
	return state.Client.Node() != m.name || w.managed && !state.Client.SignedBy(m.info.CACerts)
}

// differingFiles returns the files to write, and whether the running kubelet lacks any of them.
func (m *member) differingFiles(w work) (files []nodeconfig.File, live bool) {
	state := m.machine
	for _, file := range nodeconfig.Render(m.config, m.nodeConfig()) {
		found, exists := state.Files[file.Path]
		if w.blank && !state.Managed() { // what is there is left over from some other life
			file.Seed = false
		}
		switch {
		case file.Path == nodeconfig.CAPath && state.APIServer: // there it is the control plane's own
		case !exists || !file.Satisfies(found.Content):
			files, live = append(files, file), live || file.Live
		case !file.Seed && (found.Mode&^file.Mode != 0 || found.UID != 0): // tighter than ours is fine
			files = append(files, file)
		}
	}
	if m.kubeconfigDiffers(w) {
		endpoint, _ := m.endpoint()
		files, live = append(files, nodeconfig.Kubeconfig(endpoint, m.info.ServerCA())), true
	}
	return files, live
}

func (m *member) kubeconfigDiffers(w work) bool {
	found := m.machine.Kubeconfig
	endpoint, settled := m.endpoint()
	switch {
	case w.token: // the kubelet writes it
		return false
	case found.Server == "" || len(found.CA) > 0 && !observed.ShareKey(found.CA, m.info.CACerts):
		return true
	}
	// A control-plane kubelet talks to its own API server, as kubeadm set it up.
	return settled && found.Server != endpoint && m.spec.Role == nodespec.Worker && !m.machine.APIServer && found.Rotates()
}

func (m *member) nodeConfig() nodeconfig.Node {
	node := nodeconfig.Node{
		Name: m.name, IP: strings.Join(m.spec.IPs, ","), Taints: m.spec.Taints, Settings: m.spec.Settings, ExtraArgs: m.spec.ExtraArgs,
		KubeletPath:     cmp.Or(m.machine.KubeletPath, "/usr/bin/kubelet"),
		RuntimeEndpoint: m.runtimeEndpoint(), SystemdResolved: m.machine.SystemdResolved,
	}
	if m.needs != nil {
		node.KubeletVersion, node.CgroupDriver = m.needs.KubeletVersion, m.needs.CgroupDriver
	}
	return node
}

// runtimeEndpoint prefers what the user chose, then what the kubelet uses, then what is listening.
func (m *member) runtimeEndpoint() string {
	const flag = "container-runtime-endpoint"
	var inUse string
	if m.machine.Client.Exists {
		inUse = cmp.Or(m.machine.Flags[flag], m.machine.Config.RuntimeEndpoint())
	}
	chosen := cmp.Or(m.spec.ExtraArgs[flag], m.overrides().RuntimeEndpoint())
	if m.work.ignition != nil {
		chosen = cmp.Or(m.Ignition.flags[flag], m.Ignition.settings.RuntimeEndpoint())
	}
	return cmp.Or(chosen, inUse, m.machine.RuntimeEndpoint(), nodeconfig.DefaultRuntimeEndpoint)
}

func (m *member) overrides() nodeconfig.Settings {
	return nodeconfig.Overrides(m.config, nodeconfig.Node{Settings: m.spec.Settings})
}

// wantsSignedServing reports whether the kubelet asks the cluster for its serving certificate.
func (m *member) wantsSignedServing(w work) bool {
	const setting, flag = "serverTLSBootstrap", "rotate-server-certificates"
	if w.managed {
		return cmp.Or(m.spec.ExtraArgs[flag], m.overrides().Text(setting)) == "true"
	}
	if w.ignition != nil {
		return m.ignitionSetting(setting, flag) == "true"
	}
	return cmp.Or(m.machine.Flags[flag], m.machine.Config.Text(setting)) == "true"
}

func (m *member) servingCertificateOnItsWay() bool {
	decisions, _ := m.approver.Reviews(m.name)
	return slices.ContainsFunc(decisions, func(d observed.Review) bool { return d.CSR.Kind == csr.Serving && d.Approve }) ||
		slices.ContainsFunc(m.view.CSRs(m.name), func(request *observed.CSR) bool {
			return request.Kind == csr.Serving && request.FromNode() && (request.State == csr.Pending || request.State == csr.Approved || request.JustIssued) && !m.isOutdated(request)
		})
}

func (w work) summary() string {
	switch {
	case w.kubeadm:
		return "joined the control plane"
	case w.blank:
		return "joined"
	case w.restart == configDiffers:
		return "reconfigured"
	case w.restart != "":
		return "kubelet restarted: " + w.restart
	case !w.managed && w.ignition == nil:
		return "joined by another tool"
	case len(w.files) > 0 || w.enable:
		return "mended, with no restart"
	}
	return ""
}
