package machine

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// ReadJournal reads the log of one invocation of the kubelet, or with "" that of the whole unit. It only explains a
// failure, so it leaves out what it can't read and returns no error.
func ReadJournal(ctx context.Context, host tasks.Host, invocation string) observed.Journal {
	// A process that exits at once is gone before journald can tag its lines with the invocation.
	output, _ := host.Probe(ctx, tasks.Script(`
		lines() { journalctl --quiet --no-pager --output cat --lines 500 "$@" | grep .; }
		journalctl --sync 2>/dev/null
		{ [ -n "$1" ] && lines "_SYSTEMD_INVOCATION_ID=$1"; } || lines --unit kubelet --since -2min`, invocation))
	return parseJournal(string(output.Stdout))
}

var (
	klogHeader = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	fatalLine  = regexp.MustCompile(
		`^F\d{4} |^Error: |^panic: |"command failed"|Failed to start ContainerManager|Failed at step `)
	// noise is what a kubelet that works logs too, and echo what one logs because of some other fault.
	noise = regexp.MustCompile(`oom score|Unable to read config path|invalid capacity 0|` +
		`Skipping pod synchronization|RemoveStaleState|` +
		`ContainerStatus from runtime service failed|RuntimeConfig from runtime service failed|mirror pod`)
	echo = regexp.MustCompile(`(?i)node \\?"[^"]*" not found|nodes \\?"[^"]*" not found|system:anonymous|` +
		`summary stats|unable to write event|rejected event|TLS handshake error`)
	bearerToken = regexp.MustCompile(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`)
	urlPassword = regexp.MustCompile(`(://[^/:@\s]*):[^/@\s]*@`)
)

// parseJournal picks the error that matters: why the kubelet exited, else the one that it keeps repeating.
func parseJournal(text string) observed.Journal {
	var journal observed.Journal
	var plain string
	repeats, best := map[string]int{}, 0
	for _, entry := range entries(text) {
		message := shorten(hideTokens(klogHeader.ReplaceAllString(entry, "")))
		switch {
		case fatalLine.MatchString(entry):
			journal.Fatal = message
		case noise.MatchString(entry):
		case entry[0] == 'E' && klogHeader.MatchString(entry):
			topic, _, _ := strings.Cut(message, "=") // the rest has IDs and times
			repeats[topic]++
			weight := repeats[topic]
			if !echo.MatchString(entry) {
				weight += len(text)
			}
			if weight >= best {
				journal.Error, best = message, weight
			}
		case !klogHeader.MatchString(entry) && !strings.HasPrefix(entry, "Flag --"):
			plain = message
		}
	}
	journal.Error = cmp.Or(journal.Fatal, journal.Error, plain)
	return journal
}

func hideTokens(text string) string {
	return urlPassword.ReplaceAllString(bearerToken.ReplaceAllString(text, "$1.****"), "$1:****@")
}

// entries joins each of klog's multi-line values, which it indents, to the line that starts it.
func entries(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		if indented := strings.IndexAny(line, " \t") == 0; indented && len(all) > 0 {
			all[len(all)-1] += " " + strings.TrimSpace(line)
		} else {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return slices.DeleteFunc(all, func(entry string) bool { return entry == "" })
}
