package ignition

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/nodeconfig"
)

// KubeletUnit is the kubelet's unit.
const KubeletUnit = "kubelet.service"

var (
	environmentFiles = []string{nodeconfig.FlagsPath, "/etc/default/kubelet", "/etc/sysconfig/kubelet"}
	commentLine      = regexp.MustCompile(`(?m)^\s*[#;].*`)
	flagText         = regexp.MustCompile(`--([a-z][a-z0-9-]*)(?:(?:=|[ \t]+)["']?([^-\s"'\\][^\s"'\\]*))?`)
)

// KubeletFlags returns the flags that the config spells out for the kubelet, in its unit, drop-ins and
// usual environment files. It leaves out a value that systemd would expand.
func (c *Config) KubeletFlags() map[string]string {
	flags := map[string]string{}
	for _, node := range slices.Concat(
		c.files(func(file string) bool { return slices.Contains(environmentFiles, file) }),
		c.files(func(file string) bool { return path.Base(file) == KubeletUnit }),
		c.files(func(file string) bool { return path.Base(path.Dir(file)) == KubeletUnit+".d" }),
	) {
		for _, match := range flagText.FindAllStringSubmatch(commentLine.ReplaceAllString(string(node.Content), ""), -1) {
			if flags[match[1]] = cmp.Or(match[2], "true"); strings.ContainsAny(match[2], "$%") {
				delete(flags, match[1])
			}
		}
	}
	return flags
}

// KubeletSettings returns the settings in the config files that the config gives the kubelet.
func (c *Config) KubeletSettings() nodeconfig.Settings {
	flags := c.KubeletFlags()
	var layers []nodeconfig.Settings
	for _, node := range slices.Concat(
		c.files(func(file string) bool { return file == cmp.Or(flags["config"], nodeconfig.ConfigPath) }),
		c.files(func(file string) bool {
			return path.Dir(file) == path.Clean(flags["config-dir"]) && path.Ext(file) == ".conf"
		}),
	) {
		settings, _ := nodeconfig.ParseSettings(node.Content) // the kubelet says what is wrong with it
		layers = append(layers, settings)
	}
	return nodeconfig.Merge(layers...)
}

// files returns those that match, in the order in which drop-ins are read.
func (c *Config) files(match func(path string) bool) []Node {
	files := slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return n.Kind != File || !match(n.Path) })
	slices.SortFunc(files, func(a, b Node) int { return cmp.Compare(path.Base(a.Path), path.Base(b.Path)) })
	return files
}
