package machine

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/internal/testkit/sshtest"
)

// otherRuntime stands in for CRI-O and cri-dockerd, which the lab does not have.
type otherRuntime struct {
	cri.UnimplementedRuntimeServiceServer
	trouble string
	driver  *cri.CgroupDriver
	config  string
}

func (r *otherRuntime) Status(_ context.Context, request *cri.StatusRequest) (*cri.StatusResponse, error) {
	answer := &cri.StatusResponse{Status: &cri.RuntimeStatus{Conditions: []*cri.RuntimeCondition{
		{Type: cri.RuntimeReady, Status: r.trouble == "", Message: r.trouble},
		{Type: cri.NetworkReady, Message: "no CNI, as on any new host"},
	}}}
	if request.GetVerbose() {
		answer.Info = map[string]string{"config": cmp.Or(r.config, `{"sandboxImage": "own/pause"}`)}
	}
	return answer, nil
}

func (r *otherRuntime) RuntimeConfig(context.Context, *cri.RuntimeConfigRequest) (*cri.RuntimeConfigResponse, error) {
	if r.driver == nil {
		return nil, status.Error(codes.Unimplemented, "too old")
	}
	return &cri.RuntimeConfigResponse{Linux: &cri.LinuxRuntimeConfiguration{CgroupDriver: *r.driver}}, nil
}

// askRuntime returns what the script prints of a runtime whose socket has that name.
func askRuntime(t *testing.T, name string, runtime *otherRuntime, env ...string) string {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("needs curl")
	}
	socket := filepath.Join(t.TempDir(), name)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	defer server.Stop()
	cri.RegisterRuntimeServiceServer(server, runtime)
	go func() { _ = server.Serve(listener) }()
	output, _ := execute(t, script("prerequisites", "B", "", socket, ""), env...)
	return output
}

func TestRunningSettings(t *testing.T) {
	const config = `{"containerd":{"defaultRuntimeName":"%s","defaultRuntime":{"runtimeType":""},"runtimes":{` +
		`"kata":{"runtimeType":"k","options":{"SystemdCgroup":true}},` +
		`"runc":{"runtimeType":"r","options":{"SystemdCgroup":false}}}},` +
		`"registry":{"configs":{"r:5000":{"auth":{"password":"hunter2"}}}},` +
		`"sandboxImage":"r:5000/pause:3","systemdCgroup":true,"containerdRootDir":"/a\u0026b"}`
	busybox := t.TempDir()
	if err := exec.Command(sshtest.Program(t, "busybox"), "--install", "-s", busybox).Run(); err != nil {
		t.Fatal(err)
	}
	for _, test := range [][3]string{{"runc", "cgroupfs"}, {"kata", "systemd"}, {"kata", "systemd", busybox + ":"}} {
		runtime, driver, path := test[0], test[1], "PATH="+test[2]+os.Getenv("PATH")
		output := askRuntime(t, "containerd", &otherRuntime{config: fmt.Sprintf(config, runtime)}, path)
		p := parsePrerequisites(hostcmd.SplitSections(output, "\nB "))
		if p.CgroupDriver != driver || p.SandboxImage != "r:5000/pause:3" || p.RuntimeRoot != "/a&b" ||
			p.RuntimeProblem != "" {
			t.Errorf("with %s: got %+v", runtime, p)
		}
		if strings.Contains(output, "hunter2") || strings.Contains(output, "cri-status") {
			t.Errorf("the password has left the host: %s", output)
		}
	}
}

func TestAnyRuntimeIsAskedThroughCRI(t *testing.T) {
	type said struct {
		problem, driver, image string
		tellsKubelet           bool
	}
	for name, test := range map[string]struct {
		runtime *otherRuntime
		want    said
	}{
		"systemd":  {&otherRuntime{driver: new(cri.CgroupDriver_SYSTEMD)}, said{"", "systemd", "own/pause", true}},
		"cgroupfs": {&otherRuntime{driver: new(cri.CgroupDriver_CGROUPFS)}, said{"", "cgroupfs", "own/pause", true}},
		"too old":  {&otherRuntime{}, said{image: "own/pause"}},
		"not ready": {&otherRuntime{trouble: "no Docker"},
			said{problem: "the container runtime is not ready: no Docker", image: "own/pause"}},
	} {
		output := askRuntime(t, "s", test.runtime)
		p := parsePrerequisites(hostcmd.SplitSections(output, "\nB "))
		if got := (said{p.RuntimeProblem, p.CgroupDriver, p.SandboxImage, p.DriverFromRuntime}); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestWhatCurlSays(t *testing.T) {
	for text, down := range map[string]bool{
		"curl: (28) Operation timed out after 10002 milliseconds with 0 bytes received":            true,
		"curl: (7) Failed to connect to localhost port 80 after 0 ms: Couldn't connect to server":  true,
		"curl: option --http2-prior-knowledge: the installed libcurl version doesn't support this": false,
	} {
		var p observed.Prerequisites
		if parseCRI(text, text, &p); (p.RuntimeProblem != "") != down || p.CgroupDriver != "" {
			t.Errorf("%s gives %+v", text, p)
		}
	}
}
