package sshconfig

import "strings"

// WeakensCheck reports whether the option lets a host through whose key is unknown or has changed.
func (o Option) WeakensCheck() bool {
	switch first := strings.ToLower(o.Args[0]); o.key {
	case "stricthostkeychecking":
		return first != "yes" && first != "true" && first != "ask"
	case "nohostauthenticationforlocalhost":
		return first != "no" && first != "false"
	case "userknownhostsfile", "globalknownhostsfile": // with no record, a changed key passes for a new one
		return first == "/dev/null" || first == "none"
	}
	return false
}

// Guarded returns the configuration without the options that weaken the check of host keys.
func (c *Config) Guarded() *Config {
	guarded := &Config{}
	for _, l := range c.lines {
		if len(l.Args) > 0 && l.WeakensCheck() {
			continue
		}
		kept := line{Option: l.Option}
		for _, included := range l.included {
			kept.included = append(kept.included, *included.Guarded())
		}
		guarded.lines = append(guarded.lines, kept)
	}
	return guarded
}
