package builtin_test

import (
	"testing"

	"github.com/installer/installer/runner"
)

func TestShellExecutableVariable(t *testing.T) {
	bench := local(t)
	bench.Vars = []string{"ansible_shell_executable=/bin/bash"}
	bench.Want(t, runner.Changed, `shell: 'test "$0" = /bin/bash'`)
	bench.Want(t, runner.Changed, `shell: {cmd: 'test "$0" = /bin/sh', executable: /bin/sh}`)
}
