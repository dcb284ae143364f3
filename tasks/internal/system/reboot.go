package system

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type rebootTask struct {
	RebootTimeout   float64 `arg:"reboot_timeout" alias:"reboot_timeout_sec" default:"600" help:"Seconds to wait for the host to come back, and again for test_command."`
	ConnectTimeout  float64 `arg:"connect_timeout" alias:"connect_timeout_sec" default:"15" help:"Seconds for each attempt to reach it."`
	PreRebootDelay  float64 `arg:"pre_reboot_delay" alias:"pre_reboot_delay_sec" help:"Seconds to wait first."`
	PostRebootDelay float64 `arg:"post_reboot_delay" alias:"post_reboot_delay_sec" help:"Seconds to wait before the first attempt."`
	Msg             string  `arg:"msg" default:"Reboot initiated by installer" help:"What to tell logged-in users."`
	RebootCommand   string  `arg:"reboot_command" help:"A shell command, in place of shutdown -r now."`
	TestCommand     string  `arg:"test_command" default:"whoami" help:"A shell command that succeeds once the host is ready."`
	BootTimeCommand string  `arg:"boot_time_command" help:"A shell command whose output differs with each boot. The default reads the boot ID and when process 1 started."`
}

const (
	// bootScript includes the start of process 1 because a container shares its host's boot ID.
	bootScript     = `cat /proc/sys/kernel/random/boot_id && { cut -d' ' -f22 /proc/1/stat || true; }`
	shutdownScript = `if command -v shutdown >/dev/null; then shutdown -r now "$1"; else reboot; fi`
)

type rebootResult struct {
	Rebooted bool `json:"rebooted"`
	Elapsed  int  `json:"elapsed"`
}

func (t *rebootTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := refuseController(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	result := &rebootResult{}
	apply := func(ctx context.Context, host tasks.Writer) error {
		start := time.Now()
		defer func() { result.Elapsed = int(time.Since(start).Seconds()) }()
		return t.reboot(ctx, host, result)
	}
	return tasks.Plan{Output: result, Changes: []tasks.Change{{Summary: "reboot", Apply: apply}}}, nil
}

// refuseController keeps us from rebooting the controller: it refuses a host that sees a file just made
// here. That catches the local connection, and SSH to the same machine too.
func refuseController(ctx context.Context, host tasks.Host) error {
	marker, err := os.CreateTemp("", "installer-reboot-"+rand.Text())
	if err != nil {
		return fmt.Errorf("making sure that the host is not the controller: %w", err)
	}
	defer os.Remove(marker.Name())
	defer marker.Close()
	output, err := host.Probe(ctx, hostcmd.Script(`[ -e "$1" ]`, marker.Name()))
	if err == nil && output.ExitCode == 0 {
		return errors.New("this would reboot the controller itself")
	}
	return err
}

func (t *rebootTask) reboot(ctx context.Context, host tasks.Writer, result *rebootResult) error {
	identify := hostcmd.Script(cmp.Or(t.BootTimeCommand, bootScript))
	before, err := hostcmd.Check(ctx, host.Probe, "identifying the boot", identify)
	if err != nil {
		return err
	}
	if err := base.Sleep(ctx, host.Wait, base.Seconds(t.PreRebootDelay)); err != nil {
		return err
	}
	if err := t.shutDown(ctx, host); err != nil {
		return err
	}
	if err := base.Sleep(ctx, host.Wait, base.Seconds(t.PostRebootDelay)); err != nil {
		return err
	}
	retry := retryPolicy{total: t.RebootTimeout, attempt: t.ConnectTimeout, pause: 0.5, argument: "reboot_timeout"}
	err = retry.await(ctx, host, "the host to come back", func(ctx context.Context) error {
		now, err := hostcmd.Check(ctx, host.Probe, "identifying the boot", identify)
		if err == nil && (now == before || strings.TrimSpace(now) == "") {
			return errors.New("it has not gone down")
		}
		return err
	})
	if err != nil {
		return err
	}
	result.Rebooted = true
	return retry.await(ctx, host, "test_command", func(ctx context.Context) error {
		_, err := hostcmd.Check(ctx, host.Probe, "test_command", hostcmd.Script(t.TestCommand))
		return err
	})
}

// shutDown expects that the command may be killed, or its connection lost, by its own success.
func (t *rebootTask) shutDown(ctx context.Context, host tasks.Writer) error {
	command := hostcmd.AdminScript(cmp.Or(t.RebootCommand, shutdownScript), t.Msg)
	command.Repeatable = false
	attempt, cancel := context.WithTimeout(ctx, base.Seconds(t.RebootTimeout))
	defer cancel()
	if output, err := host.Run(attempt, command); err == nil && output.ExitCode > 0 && output.ExitCode < 128 {
		return errors.New("the reboot command failed: " + hostcmd.Cause(output))
	}
	return ctx.Err()
}
