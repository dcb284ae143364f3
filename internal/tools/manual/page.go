package manual

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// page renders a command's help as roff. It has no date, so that builds are reproducible.
func page(cmd *cobra.Command) []byte {
	cmd.InitDefaultHelpFlag()
	root := cmd.Root()
	var w roff
	w.line(`.TH "%s" 1 "" "%s"`, escape(strings.ToUpper(pageName(cmd))), escape(root.Name()+" "+root.Version))
	w.line(".nh\n.ad l") // a hyphenated flag can't be searched for or copied
	w.line(".SH NAME\n%s \\- %s", escape(pageName(cmd)), escape(cmd.Short))
	usage := cmd.UseLine()
	if !cmd.Runnable() {
		usage = cmd.CommandPath() + " COMMAND [flags]"
	}
	w.line(".SH SYNOPSIS\n\\fB%s\\fR", escape(usage))
	w.description(cmp.Or(cmd.Long, cmd.Short+"."))
	w.commands(children(cmd))
	w.options(cmd)
	if cmd.Example != "" {
		w.line(".SH EXAMPLES")
		w.verbatim(cmd.Example)
	}
	if cmd.HasParent() {
		w.line(".SH SEE ALSO\n.BR %s (1)", escape(pageName(cmd.Parent())))
	}
	return w.Bytes()
}

type roff struct{ bytes.Buffer }

func (w *roff) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *roff) verbatim(text string) { w.line(".nf\n%s\n.fi", escape(text)) }

// description fills each paragraph, unless it has indented lines, as a list or a table does.
func (w *roff) description(text string) {
	w.line(".SH DESCRIPTION")
	for i, paragraph := range strings.Split(strings.TrimSpace(text), "\n\n") {
		if i > 0 {
			w.line(".PP")
		}
		if strings.Contains("\n"+paragraph, "\n ") {
			w.verbatim(paragraph)
		} else {
			w.line("%s", escape(paragraph))
		}
	}
}

func (w *roff) commands(commands []*cobra.Command) {
	if len(commands) > 0 {
		w.line(".SH COMMANDS")
	}
	for _, cmd := range commands {
		w.line(".TP\n.BR %s (1)\n%s", escape(pageName(cmd)), escape(cmd.Short))
	}
}

func (w *roff) options(cmd *cobra.Command) {
	w.line(".SH OPTIONS")
	cmd.LocalFlags().VisitAll(w.option)
	cmd.InheritedFlags().VisitAll(w.option)
}

func (w *roff) option(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	names := "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	term := `\fB` + escape(names) + `\fR`
	argument, usage := pflag.UnquoteUsage(flag)
	if argument != "" && flag.NoOptDefVal == "" {
		term += ` \fI` + escape(argument) + `\fR`
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	w.line(".TP\n%s\n%s", term, escape(usage))
}

// Roff would typeset these as dashes, curly quotes and accents, which a shell does not accept.
var literal = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)

// escape makes text print as it is written. A line that starts with a dot would be a request.
func escape(text string) string {
	return strings.ReplaceAll("\n"+literal.Replace(text), "\n.", "\n\\&.")[1:]
}
