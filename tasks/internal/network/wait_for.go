package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/pyregex"
)

type waitForTask struct {
	Host           string  `arg:"host" default:"127.0.0.1" help:"The machine with the port, as the host reaches it."`
	Port           *int    `arg:"port" help:"The TCP port."`
	Path           string  `arg:"path" help:"A file on the host, in place of port. With neither, the task waits out timeout."`
	State          string  `arg:"state" choices:"started,present,stopped,absent" default:"started" help:"Whether it must be there."`
	SearchRegex    string  `arg:"search_regex" help:"What the port must say, or the last 32 MiB of the file must hold."`
	Timeout        float64 `arg:"timeout" default:"300" help:"The most seconds to wait."`
	Delay          float64 `arg:"delay" help:"Seconds to wait before the first look."`
	Sleep          float64 `arg:"sleep" default:"1" help:"Seconds between looks."`
	ConnectTimeout float64 `arg:"connect_timeout" default:"5" help:"Seconds for each connection."`
	Msg            string  `arg:"msg" help:"The message if the time runs out."`
}

type waitResult struct {
	Changed bool   `json:"changed"`
	Elapsed int    `json:"elapsed"`
	State   string `json:"state"`
	Port    *int   `json:"port"`
	Path    string `json:"path"`
}

func (t *waitForTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	switch {
	case t.Port != nil && t.Path != "":
		return tasks.Plan{}, errors.New("give port or path, not both")
	case t.Port != nil && (*t.Port < 1 || *t.Port > 65535):
		return tasks.Plan{}, fmt.Errorf("port %d is not between 1 and 65535", *t.Port)
	case t.Path != "" && t.State == "stopped":
		return tasks.Plan{}, errors.New("state=stopped is for a port; for a path, use absent")
	}
	_, patternErr := pyregex.Search(t.SearchRegex, "")
	if err := cmp.Or(patternErr, hostcmd.CheckName("host", t.Host), hostcmd.Paths(ctx, host, &t.Path)); err != nil {
		return tasks.Plan{}, err
	}
	result := &waitResult{State: t.State, Port: t.Port, Path: t.Path}
	// Waiting is a Change so that check mode skips it: there, what it waits for was never started.
	apply := func(ctx context.Context, host tasks.Writer) error {
		start := time.Now()
		defer func() { result.Elapsed = int(time.Since(start).Seconds()) }()
		return t.wait(ctx, host, start.Add(base.Seconds(t.Timeout)))
	}
	return tasks.Plan{Output: result, Changes: []tasks.Change{{Summary: "wait", Opaque: true, Apply: apply}}}, nil
}

func (t *waitForTask) wait(ctx context.Context, host tasks.Host, deadline time.Time) error {
	if t.Port == nil && t.Path == "" {
		return base.Sleep(ctx, host.Wait, base.Seconds(t.Delay+t.Timeout))
	}
	look, subject := t.lookAtFile, "file "+t.Path
	if t.Port != nil {
		look, subject = t.lookAtPort, t.address()
	}
	for pause := base.Seconds(t.Delay); ; pause = min(base.Seconds(max(t.Sleep, 0.1)), time.Until(deadline)) {
		if err := base.Sleep(ctx, host.Wait, pause); err != nil {
			return err
		}
		lack, err := look(ctx, host)
		if err != nil || (lack == "") == (t.State == "started" || t.State == "present") {
			return cmp.Or(err, ctx.Err())
		}
		if !time.Now().Before(deadline) {
			return errors.New(cmp.Or(t.Msg, "Timeout when waiting for "+subject+": "+cmp.Or(lack, "it is still there")))
		}
	}
}

func (t *waitForTask) address() string {
	return net.JoinHostPort(strings.Trim(t.Host, "[]"), strconv.Itoa(*t.Port))
}

// search says what the text lacks, or "".
func (t *waitForTask) search(text []byte) (lack string, err error) {
	if found, err := pyregex.Search("(?m)"+t.SearchRegex, string(text)); found || err != nil {
		return "", err
	}
	return "nothing matches " + t.SearchRegex, nil
}

func (t *waitForTask) lookAtFile(ctx context.Context, host tasks.Host) (lack string, err error) {
	const script = `[ -e "$1" ] || { echo 'it does not exist' >&2; exit 1; }; [ -z "$2" ] || tail -c 33554432 -- "$1"`
	output, err := host.Probe(ctx, hostcmd.Script(script, t.Path, map[bool]string{true: "read"}[t.SearchRegex != ""]))
	if err != nil || output.ExitCode != 0 {
		return hostcmd.Cause(output), err
	}
	return t.search(output.Stdout)
}

const maxGreeting = 1 << 20

func (t *waitForTask) lookAtPort(ctx context.Context, host tasks.Host) (lack string, err error) {
	conn, err := dial(ctx, host, t.address(), base.Seconds(max(t.ConnectTimeout, 1)))
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return t.lookFromHost(ctx, host)
	case errors.As(err, new(*tasks.Failure)): // the host itself is out of reach
		return "", err
	case err != nil:
		return err.Error(), nil
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var heard []byte
	end := time.Now().Add(base.Seconds(t.Timeout))
	for buffer, open := make([]byte, 32<<10), true; ; {
		if lack, err = t.search(heard); lack == "" || !open || len(heard) > maxGreeting || time.Now().After(end) {
			return lack, err
		}
		n, readErr := conn.Read(buffer)
		heard, open = append(heard, buffer[:n]...), readErr == nil
	}
}

// portScript connects to port $2 of $1 within $3 seconds, and if $4 is set prints what it hears.
const portScript = `if command -v bash >/dev/null; then
	timeout "$(($3 + 2))" bash -c 'exec 3<>"/dev/tcp/$1/$2" || exit 1; [ -z "$3" ] || timeout 1 cat <&3; exit 0' \
		bash "$1" "$2" "$4"
elif command -v nc >/dev/null; then
	nc -w "$3" "$1" "$2" </dev/null
else
	exit 127
fi`

func (t *waitForTask) lookFromHost(ctx context.Context, host tasks.Host) (lack string, err error) {
	seconds, read := strconv.Itoa(int(max(t.ConnectTimeout, 1))), map[bool]string{true: "read"}[t.SearchRegex != ""]
	output, err := host.Probe(ctx,
		hostcmd.Script(portScript, strings.Trim(t.Host, "[]"), strconv.Itoa(*t.Port), seconds, read))
	if output.ExitCode == 127 {
		return "", errors.New("the host's sshd forbids TCP forwarding, and it has neither bash nor nc")
	}
	if err != nil || output.ExitCode != 0 {
		return hostcmd.Cause(output), err
	}
	return t.search(output.Stdout)
}
