package observed

import (
	"fmt"
	"strings"
	"time"
)

// Unit is the state of the kubelet's systemd unit.
type Unit struct {
	Load, Active, Sub, File string
	// Invocation identifies one start of it.
	Invocation string
	// PID is its main process, or "0".
	PID, ExitStatus string
	// Job is what systemd has queued for it: "" or "0" for nothing.
	Job string
	// Started is when this run began that invocation, by the machine's clock, in whole seconds.
	Started time.Time
}

// Running reports whether the kubelet's process is up, or on its way up.
func (u Unit) Running() bool {
	queued := u.Active == "inactive" && u.Job != "" && u.Job != "0" // as at boot, behind its runtime
	return queued || u.Active == "active" || u.Active == "reloading" ||
		u.Active == "activating" && !strings.HasPrefix(u.Sub, "auto-restart")
}

// Disabled reports whether the unit could start at boot, and will not.
func (u Unit) Disabled() bool { return u.File == "disabled" || u.File == "enabled-runtime" }

func (u Unit) String() string {
	state := fmt.Sprintf("%s (%s)", u.Active, u.Sub)
	if !u.Running() {
		state += ", exit status " + u.ExitStatus
	}
	return state
}

// Journal is what one invocation of the kubelet logged that is worth showing.
type Journal struct {
	// Fatal is why it exited, and Error the complaint that matters most. Either may be "".
	Fatal, Error string
}
