package plan

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
)

func TestTestFor(t *testing.T) {
	mode := func(mode TestPods) change { return func(w *world) { w.want.TestPods = mode } }
	run(t, []row{
		{"idle", same, ""},
		{"restarted", stopped, fallbackImage},
		{"unproven", all(unproven, found(func(p *observed.Prerequisites) { p.SandboxImage = "own" })), "own"},
		{"all", mode(TestAll), fallbackImage},
		{"none", all(blank, mode(TestNone)), ""},
		{"none, after a failure", all(mode(TestNone), func(w *world) { w.Node.Record.Fault = failure.PodFailed }),
			"; warning: …did not start…"},
		{"which is not why a node is down", func(w *world) { w.want.NoWaitReady, w.Node.Record.Down = true, true },
			fallbackImage},
		{"no CNI yet", all(blank, func(w *world) { w.want.NoWaitReady = true }), "; warning: …--no-wait-ready"},
	}, func(w *world) string {
		test := decide(w, TestFor, Attempt{Decision: w.decision()})
		return test.Image + showWarnings(test.Warning)
	})
}

func TestEarlyTestImage(t *testing.T) {
	run(t, []row{
		{"a new Node", blank, fallbackImage},
		{"one whose Ready may be its old kubelet's", stopped, ""},
		{"none", all(blank, func(w *world) { w.want.TestPods = TestNone }), ""},
	}, func(w *world) string {
		return decide(w, func(a Attempt, facts observed.Facts) (string, Need) {
			_, need := TestFor(a, facts)
			return EarlyTestImage(a, facts), need
		}, Attempt{Decision: w.decision(), Progress: Progress{Start: &Start{}}})
	})
}

func TestJudgePod(t *testing.T) {
	status := func(text string, warning ...string) change {
		return func(w *world) {
			w.TestPod = &observed.TestPod{Object: &corev1.Pod{}}
			w.TestPod.Warning = strings.Join(warning, "")
			if err := yaml.Unmarshal([]byte(text), &w.TestPod.Object.Status); err != nil {
				panic(err)
			}
		}
	}
	container := func(state string) change { return status("containerStatuses: [{state: " + state + "}]") }
	agent := hasPod("{metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}, spec: {hostNetwork: true}}")
	noNetwork := status("{}", "failed to setup network")
	started := func(args ...string) change {
		return func(w *world) {
			w.TestPod.Started, w.TestPod.Object.Spec.Containers = true, []corev1.Container{{Args: args}}
		}
	}
	run(t, []row{
		{"running", container("{running: {}}"), "done"},
		{"gone", same, "16s pod-failed: no test pod has started…"},
		{"no word yet", status("{}"), "2m0s pod-failed: …reports no reason…"},
		{"an event", noNetwork, "16s pod-failed: a test pod did not start on node1: failed to setup network | …"},
		{"started, which is no proof yet", all(status("{}"), started("-v")), "ending 2m0s pod-failed: …"},
		{"started at the second try", all(noNetwork, started("-v")), "ending 2m0s pod-failed: …"},
		{"started, and it will run on", all(status("{}"), started()), "2m0s pod-failed: …"},
		{"started, and failed", all(container("{terminated: {reason: Error, exitCode: 255}}"), started("-v")),
			"0s pod-failed: …255…"},
		{"while the CNI starts", all(noNetwork, agent), "forever pod-failed: …"},
		{"before its pod has come", all(noNetwork, cniOperator), "forever pod-failed: …"},
		{"when that is there, and Ready", all(noNetwork, cniOperator, hasPod(`{spec: {hostNetwork: true,
			volumes: [{hostPath: {path: /opt/cni/bin}}]}, status: {conditions: [{type: Ready, status: "True"}]}}`)),
			"16s pod-failed: …"},
		{"which explains nothing else", all(status("{}", "no runc"), agent), "16s pod-failed: …"},
		{"rejected", status("{reason: Evicted, message: why}"), "0s pod-failed: …Evicted: why…"},
		{"no room at all", status("{reason: OutOfpods}"), "0s pod-failed: …"},
		{"no room beside the others", all(status("{reason: OutOfpods}"), hasPod("status: {phase: Running}")),
			"done; warning: it has no room…"},
		{"the container fails", container("{terminated: {reason: StartError, exitCode: 128, message: why}}"),
			"0s pod-failed: …128: why…"},
		{"or is not created", container("{waiting: {reason: CreateContainerError, message: why}}"),
			"16s pod-failed: …why…"},
		{"we took the wrong image", container("{waiting: {reason: ErrImagePull}}"),
			"done; warning: its sandbox started…"},
	}, func(w *world) string {
		verdict := decide(w, JudgePod, Attempt{Decision: w.decision()})
		if verdict.Ending {
			return "ending " + showObstacle(verdict.Obstacle)
		}
		return showObstacle(verdict.Obstacle) + showWarnings(verdict.Inconclusive)
	})
}

var runtimeFiles = []observed.ConfigFile{
	{Path: cniDir + "05.conflist",
		Content: `{"name": "sandbox", "plugins": [{"type": "antrea"}], "token": "a-secret"}`},
	{Path: cniDir + "10.conflist", Content: `{"type": "antrea"}`},
	{Path: "/config.toml",
		Content: "# image = 'reg:5000/pause'\nbin_dirs = ['/opt/cni/bin']\nimage = 'reg:5000/pause'\nroot = '/opt'"},
	{Path: "/proxy.conf", Content: `Environment="HTTPS_PROXY=http://me:secret@proxy:3128/"`},
}

func TestSettingsBehind(t *testing.T) {
	for words, want := range map[string]string{
		`failed to setup network for sandbox: no plugin "antrea" in path [/opt/cni/bin]`: cniDir +
			"05.conflist:1 (type: antrea), /config.toml:2 (bin_dirs: /opt/cni/bin)",
		`failed to pull \"reg:5000/pause\"`: "/config.toml:3 (image: reg:5000/pause)",
		"proxyconnect: dial proxy:3128: no": "/proxy.conf:1 (Environment: proxy:3128)",
		"failed to setup network: no IPs":   cniDir + "05.conflist (the CNI config in use)",
		"no sandbox in /optional":           "",
	} {
		if got := strings.Join(settingsBehind(words, runtimeFiles), ", "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", words, got, want)
		}
	}
}

func FuzzSettingsBehindShowsOnlyWhatWasSaid(f *testing.F) {
	f.Add(`no "abc" in /a/b`, "x = 'abc'\ny: /a/b\nz=hidden")
	f.Fuzz(func(t *testing.T, words, content string) {
		for _, place := range settingsBehind(words, []observed.ConfigFile{{Path: "/f", Content: content}}) {
			if _, value, _ := strings.Cut(place, ": "); !strings.Contains(words, strings.TrimSuffix(value, ")")) {
				t.Errorf("%q shows more than %q", place, words)
			}
		}
	})
}
