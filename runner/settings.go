package runner

import (
	"cmp"
	"slices"

	"github.com/installer/installer/internal/ansible/ansiblecfg"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/problem"
)

func readSettings(options LoadOptions) (ansiblecfg.Playbook, error) {
	if !options.AnsibleConfig {
		return ansiblecfg.Playbook{}, nil
	}
	config, err := ansiblecfg.Read()
	if err != nil {
		return ansiblecfg.Playbook{}, err
	}
	return config.Playbook()
}

// with returns the options with a playbook's settings under them.
func (o Options) with(settings ansiblecfg.Playbook) Options {
	o.Tags, o.SkipTags = slices.Concat(settings.Tags, o.Tags), slices.Concat(settings.SkipTags, o.SkipTags)
	o.ForceHandlers = o.ForceHandlers || settings.ForceHandlers
	o.Connection.BecomeUser = cmp.Or(o.Connection.BecomeUser, settings.BecomeUser)
	return o
}

// plays is prepare, with host_pattern_mismatch applied.
func (r *run) plays() ([]*play, error) {
	plays, err := r.prepare()
	if err != nil || !r.book.Settings.RefuseUnmatched {
		return plays, err
	}
	var problems problem.List
	for _, p := range plays {
		for _, warning := range p.warnings {
			problems.Addf(p.File, p.Line, "%s (host_pattern_mismatch is error)", r.files.Secrets.Text(warning))
		}
	}
	if err := problems.Err(); err != nil {
		return nil, failure.From(err, failure.PlaybookInvalid)
	}
	return plays, nil
}

// needsFacts reports whether the play starts by gathering the host's facts.
func (w *worker) needsFacts() bool {
	known := w.book.Settings.Gathering == "smart" && w.host.gathered
	return w.gather && !known && w.Gather.Selected(w.options.Tags, w.options.SkipTags)
}
