//go:build lab && slow

package join

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

// A moment is a task's end and a seeded delay after it, so that the moments cover the whole run
// however fast the machine is.
func TestKilledAtTwentyMoments(t *testing.T) {
	t.Parallel()
	tasks := []string{
		"inspect host", "preflight", "write node record", "set labels and taints", "write kubelet config",
		"create bootstrap token", "start kubelet", "wait for client certificate", "wait for serving certificate",
		"verify certificates",
	}
	for lane := range uint64(2) {
		t.Run(fmt.Sprint(lane), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(2024, lane))
			h := labtest.Blank(t, fmt.Sprint("victim", lane))
			for i, task := range tasks {
				delay := time.Duration(random.Int64N(int64(20+200*lane) * int64(time.Millisecond)))
				// A join that finished before the kill does not count: try again, sooner, with a new node.
				for attempt := 1; ; attempt++ {
					if killAndResume(t, h, fmt.Sprintf("%s-%d-%d", h.Name, i, attempt), task, delay) {
						break
					}
					if attempt == 8 {
						t.Fatalf("%d joins finished before they could be killed after %q", attempt, task)
					}
					delay /= 4
				}
			}
		})
	}
}

// killAndResume kills a join a while after a task, checks that the next join finishes the work, and makes the
// host blank again. It reports whether the first join was still running, and so ended by that SIGKILL.
func killAndResume(t *testing.T, h *labtest.Host, node, task string, delay time.Duration) (killed bool) {
	inventory := h.Inventory(t, "node_name: "+node, "node_labels: {a: b}")
	t.Logf("killing %s after %q", delay, task)
	run := labtest.Start(t, "join", "-v", "-i", inventory)
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(run.Stderr(), ": "+task+": "); {
		if time.Now().After(deadline) {
			t.Fatalf("the join never logged the task %q", task)
		}
		time.Sleep(2 * time.Millisecond) // AwaitLog looks too seldom to hit a short task
	}
	time.Sleep(delay)
	run.Kill()
	status := run.Wait(t).ExitCode
	if killed = status == 128+int(syscall.SIGKILL); !killed && status != 0 {
		t.Fatalf("the join failed by itself, with exit status %d", status)
	}

	join(t, 0, inventory)
	labtest.WantWorking(t, node)
	labtest.WantIdle(t, "join", "-i", inventory)
	h.Sh(t, `test ! -e /etc/kubernetes/bootstrap-kubelet.conf; test ! -e /var/lib/installer/unverified
		systemctl stop kubelet; rm -rf /etc/kubernetes /var/lib/kubelet/* /etc/systemd/system/kubelet.service.d`)
	labtest.Kubectl(t, "delete node "+node)
	return killed
}

func TestKilledWhileRollingOutABadConfig(t *testing.T) {
	t.Parallel()
	h, inventory := joined(t, "halfway")
	bad := h.Inventory(t, "kubelet_extra_args: {not-a-flag: x}")
	run := labtest.Start(t, "join", "-i", bad)
	run.AwaitLog(t, "restart the kubelet")
	run.Kill()
	run.Wait(t)
	labtest.WantFailure(t, join(t, 2, bad), "halfway", "kubelet-crashing", "restored")
	labtest.WantWorking(t, "halfway")
	labtest.WantIdle(t, "join", "-i", inventory)
}

// The kubelet that the first run started answers for the name, and must not pass for the old machine's.
func TestKilledWhileTakingOverAName(t *testing.T) {
	t.Parallel()
	dead, _ := joined(t, "inherited")
	inventory := labtest.Blank(t, "heir").Inventory(t, "node_name: inherited")
	dead.PowerOff(t)
	run := labtest.Start(t, "join", "-i", inventory, "--rejoin")
	run.AwaitLog(t, "start the kubelet")
	run.Kill()
	run.Wait(t)
	wantRepair(t, "inherited", inventory, "--rejoin")
}

func TestHostThatRebootsDuringItsJoin(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "rebooted")
	back := make(chan struct{})
	run := labtest.Start(t, "join", "-i", h.Inventory(t),
		"--kubeconfig", labtest.NewProxy(t, holdApprovals(back)).Kubeconfig, "-o", "json")
	run.AwaitLog(t, "start the kubelet")
	h.PowerOff(t)
	h.Boot(t)
	close(back)
	run.Wait(t).Report(t, 0)
	labtest.WantWorking(t, "rebooted")
}

// holdApprovals is a proxy's handler that keeps a join from getting on until a channel is closed.
func holdApprovals(until <-chan struct{}) func(http.ResponseWriter, *http.Request) bool {
	return func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/approval") {
			select {
			case <-until:
			case <-r.Context().Done():
			}
		}
		return r.Context().Err() != nil
	}
}

func TestSignalsRevokeTheTokenAndWriteTheReport(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "signalled")
	inventory := h.Inventory(t)
	stall := labtest.NewProxy(t, holdApprovals(nil))
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		file := filepath.Join(t.TempDir(), "report.json")
		run := labtest.Start(t, "join", "-i", inventory, "--report", file, "--kubeconfig", stall.Kubeconfig)
		run.AwaitLog(t, "start the kubelet")
		if len(labtest.Tokens(t, "signalled")) != 1 {
			t.Error("there is no token to revoke")
		}
		run.Signal(t, signal)
		var r report.Report
		got := run.Wait(t).ExitCode
		if got != status || json.Unmarshal(must(os.ReadFile(file)), &r) != nil || r.Error.Code != "interrupted" {
			t.Fatalf("%s: exit status %d, report %+v", signal, got, r)
		}
		labtest.WantFailure(t, &r, "signalled", "interrupted")
		labtest.WantNoToken(t, "signalled")
		h.Sh(t, "test ! -e /etc/kubernetes/bootstrap-kubelet.conf")
	}
	wantRepair(t, "signalled", inventory)
}

func TestTwoRunsAtOnceDoTheWorkOnce(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "twice1", "twice2")
	args := []string{"join", "-o", "json", "-i", labtest.Inventory(t, labtest.Group("workers", hosts...))}
	runs := []*labtest.Process{labtest.Start(t, args...), labtest.Start(t, args...)}
	var log string
	for _, run := range runs {
		result := run.Wait(t)
		result.Report(t, 0)
		log += result.Stderr
	}
	for _, h := range hosts {
		for _, step := range []string{"start the kubelet", "approved client", "approved serving"} {
			n := 0
			for line := range strings.Lines(log) {
				if strings.HasPrefix(line, h.Name+": ") && strings.Contains(line, step) {
					n++
				}
			}
			if n != 1 {
				t.Errorf("%s: %q %d times, want once", h.Name, step, n)
			}
		}
		labtest.WantWorking(t, h.Name)
	}
}

// A real API server can't be made to throttle, or to expire a watch, on cue.
func TestThrottlingExpiredWatchesAndADroppedConnection(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "rough")
	var seen sync.Map
	var faults atomic.Int32
	dropped := make(chan struct{})
	proxy := labtest.NewProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		if holdApprovals(dropped)(w, r) { // or the join might be over first
			return true
		}
		watch := r.URL.Query().Has("watch")
		if _, again := seen.LoadOrStore(fmt.Sprint(r.Method, r.URL.Path, watch), true); again {
			return false
		}
		faults.Add(1)
		w.Header().Set("Content-Type", "application/json")
		if watch {
			fmt.Fprintln(w, `{"type":"ERROR","object":`+
				`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`)
		} else {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return true
	})
	run := labtest.Start(t, "join", "-i", h.Inventory(t), "--kubeconfig", proxy.Kubeconfig, "-o", "json", "-v")
	run.AwaitLog(t, "start the kubelet")
	h.Sh(t, "pkill -KILL -f '^sshd: ops'")
	close(dropped)
	result := run.Wait(t)
	result.Report(t, 0)
	if connections := strings.Count(result.Stderr, "connected to"); connections != 2 || faults.Load() < 10 {
		t.Errorf("%d connections and %d faults, want 2 and at least 10", connections, faults.Load())
	}
	labtest.WantWorking(t, "rough")
}
