package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

func (c checks) runtime() *tasks.Failure {
	endpoint := c.runtimeEndpoint(c.plan.Ignited)
	staleSocket := strings.HasSuffix(endpoint, ".sock") && !c.Host.Listens(endpoint) && c.Host.RuntimeEndpoint() == ""
	service, problem := "containerd", c.Prerequisites.RuntimeProblem
	if strings.Contains(endpoint, "crio") {
		service = "crio"
	} else if strings.Contains(endpoint, "cri-docker") {
		service = "cri-docker"
	}
	switch {
	case !strings.HasPrefix(endpoint, "unix://"):
	case !c.Prerequisites.HasSocket || staleSocket:
		return failure.New(failure.RuntimeDown, "no container runtime listens at "+endpoint,
			"install containerd or CRI-O if the host has neither, then: systemctl enable --now "+service)
	case problem != "" && service == "containerd":
		return failure.New(failure.RuntimeDown, problem,
			`remove "cri" from disabled_plugins in `+c.Prerequisites.ContainerdConfig()+
				", or see journalctl -u containerd; then: systemctl restart containerd")
	case problem != "":
		return failure.New(failure.RuntimeDown, problem, "on the host, see: journalctl -u "+service)
	}
	return nil
}

func (c checks) cgroupDriver() *tasks.Failure {
	return checkDriver(cmp.Or(c.setting("cgroupDriver", "cgroup-driver"), "cgroupfs"), c.Prerequisites)
}

func checkDriver(kubelet string, found *observed.Prerequisites) *tasks.Failure {
	runtime := found.CgroupDriver
	followsRuntime := found.DriverFromRuntime && found.KubeletVersion != nil && found.KubeletVersion.Minor() >= 31
	uses := "uses " + runtime
	if runtime == kubelet && found.ConfiguredDriver != "" {
		runtime, uses = found.ConfiguredDriver, "is set to use "+found.ConfiguredDriver+" from its next start"
	}
	if runtime == "" || runtime == kubelet || followsRuntime {
		return nil
	}
	return failure.New(failure.CgroupDriver,
		fmt.Sprintf("the kubelet would use the %s cgroup driver, and the container runtime %s", kubelet, uses),
		fmt.Sprintf("set the runtime to %s (in containerd, SystemdCgroup = %t) and restart it; "+
			"or set kubelet_config: {cgroupDriver: %s}", kubelet, kubelet == "systemd", runtime))
}

// CheckFirstDriver judges the cgroup driver of a new cluster's first host, which every later node inherits. chosen is
// the inventory's, or "".
func CheckFirstDriver(chosen string, found *observed.Prerequisites) *tasks.Failure {
	switch {
	case chosen != "":
		return checkDriver(chosen, found)
	case found.CgroupDriver != "cgroupfs" || found.CgroupV1:
		return nil
	}
	return failure.New(failure.CgroupDriver,
		"the container runtime uses the cgroupfs driver, and the whole cluster would follow it; "+
			"a host with systemd and cgroup v2 needs the systemd driver",
		"add --prepare, or set SystemdCgroup = true in containerd and restart it; "+
			"to have cgroupfs anyway, set kubelet_config: {cgroupDriver: cgroupfs}")
}
