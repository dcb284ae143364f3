package hostcmd

import "github.com/installer/installer/tasks"

// Streams is a command's output as "register" stores it.
type Streams struct {
	RC          int      `json:"rc"`
	Stdout      string   `json:"stdout"`
	Stderr      string   `json:"stderr"`
	StdoutLines []string `json:"stdout_lines"`
	StderrLines []string `json:"stderr_lines"`
}

// NewStreams returns the streams of a command's output.
func NewStreams(output tasks.Output) Streams {
	stdout, stderr := string(output.Stdout), string(output.Stderr)
	return Streams{output.ExitCode, stdout, stderr, Lines(stdout), Lines(stderr)}
}
