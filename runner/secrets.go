package runner

import (
	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/tasks"
)

// usedSecret reports whether a secret went into the call. Its conditions don't count.
func (c *call) usedSecret() bool {
	return c.frame.secretItems || c.frame.secrets.Uses() > c.usesBefore
}

// asksToShow reports whether the user wrote `no_log: false`.
func (c *call) asksToShow() bool { return c.task.NoLog != nil && !c.noLog }

// showable hides the whole of a diff that involves a secret. Masking would miss the secret's old value.
func (c *call) showable(diff tasks.Diff) tasks.Diff {
	secrets := c.frame.secrets
	diff.Path = secrets.Text(diff.Path)
	if c.usedSecret() || secrets.In([]any{diff.Before, diff.After}) || playfs.IsVault(c.task.File) {
		diff.Before, diff.After = "", "(hidden, as it involves a secret)\n"
	}
	return diff
}

// markOutputSecret masks the output of a module that was given a secret, as a command may print it in a
// form that we can't recognize. stderr stays visible, because it says why a command failed.
func (c *call) markOutputSecret(o *outcome, given []any) {
	secrets := c.frame.secrets
	field := func(name string) any { v, _ := o.data.Get(name); return v }
	data := []any{field("stdout"), field("content"), field("json")}
	if c.noLog || c.usedSecret() {
		secrets.Keep([]any{field("checksum"), field("md5sum")})
	}
	switch {
	case c.noLog:
		secrets.Keep(append(data, field("cmd"), field("stderr")))
		for _, variables := range o.defined {
			secrets.Keep([]any{variables.Set, variables.Included})
		}
	case c.usedSecret() && secrets.In(given):
		secrets.Keep(secrets.Unexplained(field("cmd"), given)) // it is split into words
		if !c.asksToShow() {
			secrets.Keep(secrets.Unexplained(data, given))
		}
	}
}
