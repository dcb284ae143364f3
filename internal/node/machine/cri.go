package machine

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/installer/installer/internal/model/observed"
)

// noAnswer is what curl says of a socket that refuses it, or is silent.
var noAnswer = regexp.MustCompile(`curl: \((?:7|28)\) (.*)`)

// parseCRI adds what a runtime of any make has said to the calls Status and RuntimeConfig. It overrules what the
// runtime's config says, which may have been edited since it started.
func parseCRI(status, config string, p *observed.Prerequisites) {
	if cause := firstGroup(noAnswer, status+config); cause != "" {
		p.RuntimeProblem = cmp.Or(p.RuntimeProblem, "the container runtime does not answer: "+cause)
	}
	var state cri.StatusResponse
	if decodeGRPC(status, &state) {
		for _, condition := range state.GetStatus().GetConditions() {
			if condition.GetType() == cri.RuntimeReady && !condition.GetStatus() {
				p.RuntimeProblem = "the container runtime is not ready: " +
					shorten(cmp.Or(condition.GetMessage(), condition.GetReason()))
			}
		}
		var details struct {
			SandboxImage string `json:"sandboxImage"`
		}
		if json.Unmarshal([]byte(state.GetInfo()["config"]), &details) == nil {
			p.SandboxImage = cmp.Or(details.SandboxImage, p.SandboxImage)
		}
	}
	var told cri.RuntimeConfigResponse
	if decodeGRPC(config, &told) && told.GetLinux() != nil {
		p.CgroupDriver, p.DriverFromRuntime = strings.ToLower(told.GetLinux().GetCgroupDriver().String()), true
	}
}

// parseRunningContainerd adds the settings that containerd runs with, which overrule its config too. They are pieces
// of its JSON, one a line and in order, so that a runtime's options follow its name.
func parseRunningContainerd(pieces string, p *observed.Prerequisites) {
	var chosen, runtime string
	for line := range strings.Lines(pieces) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		var text string
		_ = json.Unmarshal([]byte(value), &text) // not every value is a string
		switch key = strings.Trim(key, `"`); {
		case strings.HasPrefix(value, "{"):
			runtime = key
		case key == "defaultRuntimeName":
			chosen, p.CgroupDriver = text, "cgroupfs"
		case key == "SystemdCgroup" && runtime == chosen:
			p.CgroupDriver = "systemd"
		case key == "sandboxImage":
			p.SandboxImage = cmp.Or(text, p.SandboxImage)
		case key == "containerdRootDir":
			p.RuntimeRoot = cmp.Or(text, p.RuntimeRoot)
		}
	}
}

// decodeGRPC reads the body of an answer, in hex. A call that failed has none.
func decodeGRPC(text string, into proto.Message) bool {
	const header = 5 // a flag for compression, and the length
	body, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	return err == nil && len(body) >= header && proto.Unmarshal(body[header:], into) == nil
}
