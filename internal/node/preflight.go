package node

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/provision"
	"github.com/installer/installer/tasks"
)

const (
	// Certificates are backdated five minutes, so a host that is further behind rejects its own.
	maxClockSkew = 2 * time.Minute
)

// preflight runs every check before the first write to a host, and reports all that fail. A host
// that needs nothing and looks well is spared it.
func (m *member) preflight(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := m.compareIgnition(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	if m.work.restart == "" && len(m.work.files) == 0 && m.machine.Listens(m.runtimeEndpoint()) {
		if alive, err := m.hasFreshHeartbeat(ctx, m.node); err != nil || alive && observed.IsReady(m.node) {
			return tasks.Plan{}, err
		}
	}
	var rights error
	var group errgroup.Group
	group.Go(func() error {
		rights = m.checkRights(ctx)
		return nil
	})
	found, err := m.checkHost(ctx, host)
	_ = group.Wait()
	if err != nil {
		return tasks.Plan{}, err
	}
	if rights != nil {
		found = append(found, failure.From(rights, failure.TaskFailed))
	}
	m.work = m.assess() // the files that are written once depend on what has been learnt
	return tasks.Plan{}, together(found)
}

func (m *member) checkHost(ctx context.Context, host tasks.Host) ([]*tasks.Failure, error) {
	server, _ := m.endpoint()
	if kept := m.machine.Kubeconfig.Server; kept != "" && !m.work.token && !m.rewrites(nodeconfig.KubeconfigPath) {
		server = kept
	}
	endpoint, err := url.Parse(server)
	if err != nil {
		return nil, fmt.Errorf("the API's address for this host is not a URL: %w", err)
	}
	apiName := endpoint.Hostname()
	if csr.IsAddress(apiName) {
		apiName = ""
	}
	if err := m.readNeeds(ctx, host, apiName); err != nil {
		return nil, err
	}
	reach, err := m.checkReach(ctx, host, endpoint)
	if err != nil {
		return nil, err
	}
	found := []*tasks.Failure{m.checkKubelet(), m.checkRuntime(), m.checkClock(), reach}
	if m.work.restart != "" {
		found = append(found, m.checkVersion(), m.checkBootstrapPath())
	}
	if m.work.restart != "" && (m.work.managed || m.work.ignition != nil) {
		found = append(found, m.checkCgroupDriver(), m.checkSwap(), m.checkNodeIP())
	}
	adoption, err := m.checkAdoption(ctx, host)
	if err != nil {
		return nil, err
	}
	found = append(found, adoption)
	if m.work.kubeadm {
		more, err := m.checkForKubeadm(ctx, host)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return slices.DeleteFunc(found, func(f *tasks.Failure) bool { return f == nil }), nil
}

// readNeeds reads the prerequisites. sshd may be up before the runtime is, so that gets a second look.
func (m *member) readNeeds(ctx context.Context, host tasks.Host, apiName string) error {
	read := func() (err error) {
		m.needs, err = machine.ReadPrerequisites(ctx, host, m.machine.KubeletPath, m.runtimeEndpoint(), apiName)
		return err
	}
	if err := read(); err != nil || m.checkRuntime() == nil {
		return err
	}
	if err := host.Wait(func() error { return machine.AwaitRuntime(ctx, host) }); err != nil {
		return err
	}
	later, err := machine.Inspect(ctx, host)
	if err != nil {
		return err
	}
	m.machine.Sockets = later.Sockets
	return read()
}

// together makes one failure of several. The first gives the code, and the evidence lists them all.
func together(found []*tasks.Failure) error {
	switch len(found) {
	case 0:
		return nil
	case 1:
		return found[0]
	}
	var causes, hints, codes []string
	for _, one := range found {
		causes, hints, codes = append(causes, one.Code+": "+one.Message), append(hints, one.Code+": "+one.Hint), append(codes, one.Code)
	}
	all := failure.New(found[0].Code, strings.Join(causes, "\n"), strings.Join(hints, "\n"))
	all.Evidence = map[string]string{"failed checks": strings.Join(codes, ", ")}
	return all
}

func (m *member) rewrites(path string) bool {
	return slices.ContainsFunc(m.work.files, func(file nodeconfig.File) bool { return file.Path == path })
}

func (m *member) checkKubelet() *tasks.Failure {
	install := fmt.Sprintf("install the kubelet package, version %d.%d", m.info.Version.Major(), m.info.Version.Minor())
	switch state := m.machine; {
	case !state.Systemd:
		return failure.New(failure.KubeletMissing, "the host does not run systemd, which the kubelet needs", "use an operating system that does")
	case state.KubeletPath == "":
		return failure.New(failure.KubeletMissing, "there is no kubelet program on the host", install)
	case state.Kubelet.Load == "not-found" && !m.ignitionSupplies(provision.KubeletUnit):
		return failure.New(failure.KubeletMissing, "there is a kubelet program, but no kubelet.service", install)
	case state.Kubelet.Load == "masked" && !m.ignitionSupplies(provision.KubeletUnit):
		return failure.New(failure.KubeletMissing, "kubelet.service is masked", "on the host: systemctl unmask kubelet")
	case m.needs.KubeletVersion == nil:
		return failure.New(failure.KubeletMissing, fmt.Sprintf("%s --version printed %q", state.KubeletPath, m.needs.VersionOutput), install)
	}
	return nil
}

func (m *member) checkVersion() *tasks.Failure {
	kubelet, api := m.needs.KubeletVersion, m.info.Version
	if kubelet == nil {
		return nil
	}
	oldest := max(api.Minor(), 3) - 3
	if m.work.managed { // our drop-in needs --config-dir
		oldest = max(oldest, nodeconfig.OldestMinor)
	}
	if kubelet.Major() == api.Major() && kubelet.Minor() >= oldest && kubelet.Minor() <= api.Minor() {
		return nil
	}
	return failure.New(failure.VersionSkew,
		fmt.Sprintf("the kubelet is %s and the API server %s; the kubelet must be at least 1.%d, and no newer than the API server", kubelet, api, oldest),
		fmt.Sprintf("install the kubelet package, version %d.%d", api.Major(), max(api.Minor(), oldest)))
}

func (m *member) checkRuntime() *tasks.Failure {
	endpoint := m.runtimeEndpoint()
	switch {
	case !strings.HasPrefix(endpoint, "unix://"):
		return nil
	case !m.needs.HasSocket || strings.HasSuffix(endpoint, ".sock") && !m.machine.Listens(endpoint) && m.machine.RuntimeEndpoint() == "":
		service := "containerd"
		if strings.Contains(endpoint, "crio") {
			service = "crio"
		}
		return failure.New(failure.RuntimeDown, "no container runtime listens at "+endpoint,
			"install containerd or CRI-O if the host has neither, then: systemctl enable --now "+service)
	case m.needs.RuntimeProblem != "":
		return failure.New(failure.RuntimeDown, m.needs.RuntimeProblem,
			`remove "cri" from disabled_plugins in /etc/containerd/config.toml, or see journalctl -u containerd; then: systemctl restart containerd`)
	}
	return nil
}

// setting returns the value that the kubelet will start with, from a flag or else its config.
func (m *member) setting(key, flag string) string {
	if m.work.ignition != nil {
		return m.ignitionSetting(key, flag)
	}
	base := m.machine.Config
	if m.rewrites(nodeconfig.ConfigPath) || m.work.kubeadm {
		base = nodeconfig.Base(m.config, m.nodeConfig())
	}
	return cmp.Or(m.spec.ExtraArgs[flag], m.needs.Flags[flag], nodeconfig.Merge(base, m.overrides()).Text(key))
}

func (m *member) checkCgroupDriver() *tasks.Failure {
	kubelet, runtime := cmp.Or(m.setting("cgroupDriver", "cgroup-driver"), "cgroupfs"), m.needs.CgroupDriver
	followsRuntime := m.needs.DriverFromRuntime && m.needs.KubeletVersion != nil && m.needs.KubeletVersion.Minor() >= 31
	if runtime == "" || runtime == kubelet || followsRuntime {
		return nil
	}
	return failure.New(failure.CgroupDriver,
		fmt.Sprintf("the kubelet would use the %s cgroup driver, and the container runtime uses %s", kubelet, runtime),
		fmt.Sprintf("set the runtime to %s (in containerd, SystemdCgroup = %t) and restart it; or set kubelet_config: {cgroupDriver: %s}", kubelet, kubelet == "systemd", runtime))
}

func (m *member) checkSwap() *tasks.Failure {
	if len(m.needs.Swaps) == 0 || m.setting("failSwapOn", "fail-swap-on") == "false" {
		return nil
	}
	return failure.New(failure.SwapOn, "swap is on, so the kubelet would not start: "+strings.Join(m.needs.Swaps, ", "),
		"on the host: swapoff -a, and remove it from /etc/fstab; or set kubelet_config: {failSwapOn: false}")
}

func (m *member) checkClock() *tasks.Failure {
	skew := time.Now().Add(m.machine.ClockOffset).Sub(m.client.Now()).Round(time.Second)
	if skew.Abs() <= maxClockSkew {
		return nil
	}
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return failure.New(failure.ClockSkew, fmt.Sprintf("the host's clock is %s %s the API server's", skew.Abs(), direction),
		"set the clock, and keep it set: timedatectl set-ntp true")
}

// checkNodeIP matters because the kubelet runs on with an address that it lacks, and never reports one.
func (m *member) checkNodeIP() *tasks.Failure {
	for _, ip := range m.spec.IPs {
		if len(m.machine.Addresses) > 0 && !slices.Contains(m.machine.Addresses, ip) {
			return failure.New(failure.InventoryInvalid,
				fmt.Sprintf("%s: node_ip is %s, but the host has only %s", m.spec.Where("node_ip"), ip, strings.Join(m.machine.Addresses, ", ")),
				"set node_ip to one of those; an address that is only translated to the host goes in node_extra_sans")
		}
	}
	return nil
}

func (m *member) checkBootstrapPath() *tasks.Failure {
	if m.work.token && m.work.ignition != nil {
		return m.checkIgnitionBootstraps()
	}
	if !m.work.token || m.work.managed || m.needs.Bootstraps {
		return nil
	}
	return failure.New(failure.CSRMissing,
		"the kubelet needs a new client certificate, but another tool set it up not to read "+nodeconfig.BootstrapPath,
		"repair it with that tool; or let installer manage its config: "+m.command("join --adopt"))
}

func (m *member) checkReach(ctx context.Context, host tasks.Host, endpoint *url.URL) (*tasks.Failure, error) {
	const orEndpoint = "; or set cluster_endpoint to the API's address as hosts reach it"
	if m.needs.Proxied { // the kubelet's way to the API is not the one that we can try
		return nil, nil
	}
	if m.needs.APINameUnknown {
		return failure.New(failure.APIUnreachableFromHost, fmt.Sprintf("DNS: the host can't resolve %s, the API's name", endpoint.Hostname()),
			"add the name to the host's DNS or /etc/hosts"+orEndpoint), nil
	}
	if m.machine.APIServer && !m.machine.Kubelet.Running() { // the API may be waiting for this very kubelet
		return nil, nil
	}
	for {
		blockage, err := machine.Reach(ctx, host, endpoint, m.info.CACerts)
		if blockage == nil {
			return nil, err
		}
		// If the API is gone for us too, the host is not to blame: wait for it, and try again.
		if m.client.Ping(ctx) != nil {
			if _, err := m.client.Version(ctx); err != nil {
				return nil, err
			}
			continue
		}
		hint := "give the host a route to " + endpoint.Host + ", and open any firewall between them"
		if blockage.Layer == "TLS" {
			hint = "what answers there must be this cluster's API, with " + endpoint.Hostname() + " among its certificate's SANs"
		}
		return failure.New(failure.APIUnreachableFromHost,
			fmt.Sprintf("%s: the host can't connect to the API at %s: %s", blockage.Layer, endpoint.Host, blockage.Cause), hint+orEndpoint), nil
	}
}

// checkRights asks for what this host's work will need, so that it does not stop half-way.
func (m *member) checkRights(ctx context.Context) error {
	if m.work.restart == "" {
		return nil
	}
	rights := slices.Concat(kube.RightsToApprove, kube.RightsToVerify)
	if !slices.ContainsFunc(m.spec.Identity(), csr.IsAddress) { // its address will have to be told from a Service's
		rights = append(rights, kube.Right{Verb: "list", Resource: "services"})
	}
	if m.record == nil {
		rights = append(rights, kube.RightsToRecord...)
	}
	if len(m.spec.Labels)+len(m.spec.Taints) > 0 && m.node == nil {
		rights = append(rights, kube.RightsToMark...)
	}
	if m.work.token {
		rights = append(rights, kube.RightsToMint...)
		if bound, err := m.hasTokenBinding(ctx); err != nil {
			rights = append(rights, kube.RightsToReadBinding...)
		} else if !bound {
			rights = append(rights, kube.RightsToBind...)
		}
	}
	return m.client.CheckRights(ctx, rights)
}
