//go:build lab

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// process is a program being measured.
type process struct {
	cmd     *exec.Cmd
	dir     string
	started time.Time
}

// start runs a program under GNU time. Our own rusage for it would not do: on Linux, a child's
// peak memory starts at its parent's.
func (b *bench) start(args ...string) *process {
	p := &process{dir: must(os.MkdirTemp(b.scratch, ""))}
	output := must(os.Create(p.dir + "/output"))
	defer output.Close()
	p.cmd = exec.Command("/usr/bin/time", append([]string{"-q", "-f", "%M", "-o", p.dir + "/peak"}, args...)...)
	p.cmd.Env = append(os.Environ(), "HOME="+b.scratch, "SSH_AUTH_SOCK=", "LC_ALL=C.UTF-8",
		"ANSIBLE_CONFIG=bench/playbooks/ansible.cfg", "ANSIBLE_SSH_CONTROL_PATH_DIR="+p.dir)
	p.cmd.Stdout, p.cmd.Stderr = output, output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.started = time.Now()
	check(p.cmd.Start())
	return p
}

// wait returns the program's figures and output. It must end with that exit status.
func (p *process) wait(status int) (sample, []byte) {
	err := p.cmd.Wait()
	state := p.cmd.ProcessState
	s := sample{wall: time.Since(p.started), cpu: state.UserTime() + state.SystemTime()}
	output := must(os.ReadFile(p.dir + "/output"))
	if state.ExitCode() != status {
		log.Fatalf("%s: %v, want exit status %d\n%s", p.cmd, err, status, output[max(len(output)-4000, 0):])
	}
	must(fmt.Sscan(string(must(os.ReadFile(p.dir+"/peak"))), &s.peakKiB))
	// Ansible leaves its SSH connections open. Its next run must log in again, as ours does.
	for _, socket := range must(filepath.Glob(p.dir + "/*.ssh")) {
		_ = exec.Command("ssh", "-F", "none", "-S", socket, "-O", "exit", "unused").Run()
	}
	check(os.RemoveAll(p.dir))
	return s, output
}

func (p *process) interrupt() { check(syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT)) }

func (b *bench) measure(args ...string) sample {
	s, _ := b.start(args...).wait(0)
	return s
}

var recapOfAChange = regexp.MustCompile(`changed=[1-9]`)

// play measures a playbook, and checks by its recap that it changed something, or nothing.
func (b *bench) play(changes bool, args ...string) sample {
	s, output := b.start(args...).wait(0)
	if recapOfAChange.Match(output) != changes {
		log.Fatalf("%s: want changes to be %t\n%s", args, changes, output)
	}
	return s
}

// run runs a program that is not measured, and returns its output.
func run(args ...string) string { return feed("", args...) }

func feed(input string, args ...string) string {
	var stderr bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		log.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(output)
}
