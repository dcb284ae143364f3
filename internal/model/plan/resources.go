package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// This file holds a host's disks, memory and process IDs against the kubelet's eviction thresholds. The
// kubelet does the same, but it says so only some twenty seconds after its start, and is evicting by then.

// stateDir is where a host keeps our marks, and the config from before a change.
const stateDir = "/var/lib/installer"

// resources asks for the disks that join writes to, and those that the kubelet watches.
func (q *inquiry) resources(flags map[string]string) observed.Resources {
	directories := []string{nodeconfig.KubeletDir, stateDir, path.Dir(nodeconfig.KubeconfigPath),
		path.Dir(nodeconfig.UnitPath)}
	if moved := flags["root-dir"]; path.IsAbs(moved) {
		directories = append(directories, moved)
	}
	if q.Prerequisites != nil && q.Prerequisites.RuntimeRoot != "" {
		directories = append(directories, q.Prerequisites.RuntimeRoot)
	}
	return known(q, q.Resources, NeedResources{Directories: directories})
}

// checkWritable fails if a mount that a plan writes to is read-only or full.
func (q *inquiry) checkWritable(p Plan, flags map[string]string) *tasks.Failure {
	var paths []string
	for _, step := range p.Steps {
		switch step.Do {
		case WriteFile:
			paths = append(paths, step.File.Path, stateDir)
		case CreateToken:
			paths = append(paths, nodeconfig.BootstrapPath)
		case StartKubelet, RunKubeadm:
			paths = append(paths, nodeconfig.KubeletDir)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	const enough = 1 << 20
	disks := q.resources(flags).Disks
	for _, directory := range slices.Sorted(maps.Keys(disks)) {
		disk := disks[directory]
		where := fmt.Sprintf("%s is on the mount %s, which ", directory, disk.Mount)
		switch {
		case !slices.ContainsFunc(paths, func(file string) bool { return strings.HasPrefix(file+"/", directory+"/") }):
		case disk.ReadOnly:
			return failure.New(failure.NodeUnhealthy, where+"is read-only",
				"on the host, see in dmesg whether the disk has failed; if not: mount -o remount,rw "+disk.Mount)
		case disk.Space.Total > 0 && disk.Space.Free+disk.Reserved < enough:
			return failure.New(failure.NodeUnhealthy, where+"is full", "on the host, free space on "+disk.Mount)
		case disk.Inodes.Total > 0 && disk.Inodes.Free == 0:
			return failure.New(failure.NodeUnhealthy, where+"is full: it has no inode left",
				"on the host, remove files from "+disk.Mount)
		}
	}
	return nil
}

// threshold is the least that the kubelet wants free of one signal. setting is evictionHard or evictionSoft.
type threshold struct{ setting, signal, least string }

var defaultThresholds = map[string]any{
	"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
	"imagefs.available": "15%", "imagefs.inodesFree": "5%",
}

// withDefaultThresholds adds them as the kubelet does: to config.yaml, before it reads the drop-ins.
func withDefaultThresholds(base nodeconfig.Settings) nodeconfig.Settings {
	if base["evictionHard"] != nil && base.Text("mergeDefaultEvictionSettings") != "true" {
		return base
	}
	return nodeconfig.Merge(nodeconfig.Settings{"evictionHard": defaultThresholds}, base)
}

// mapping returns a setting that is a mapping, unless a flag replaces it.
func mapping(settings nodeconfig.Settings, flags map[string]string, setting, flag string) map[string]string {
	text, replaced := flags[flag]
	entries := nodeconfig.FlagEntries(text)
	if object, _ := settings[setting].(map[string]any); !replaced {
		for key, value := range object {
			entries[key] = fmt.Sprint(value)
		}
	}
	return entries
}

func thresholds(settings nodeconfig.Settings, flags map[string]string) (all []threshold) {
	for _, kind := range [][2]string{{"evictionHard", "eviction-hard"}, {"evictionSoft", "eviction-soft"}} {
		entries := mapping(settings, flags, kind[0], kind[1])
		for _, signal := range slices.Sorted(maps.Keys(entries)) {
			all = append(all, threshold{kind[0], signal, entries[signal]})
		}
	}
	return all
}

// crossed reports whether a gauge is below the threshold. To the kubelet, 0% and 100% both turn one off.
func (t threshold) crossed(gauge observed.Gauge) bool {
	if text, isShare := strings.CutSuffix(t.least, "%"); isShare {
		percent, _ := strconv.ParseFloat(text, 64)
		return percent != 100 && float64(gauge.Free) < float64(gauge.Total)*percent/100
	}
	least, err := resource.ParseQuantity(t.least)
	return err == nil && gauge.Total > 0 && gauge.Free < least.Value()
}

// gauge returns what a signal measures, and says in words how it stands.
func (q *inquiry) gauge(signal string, flags map[string]string) (observed.Gauge, string) {
	resources, directory := q.resources(flags), cmp.Or(flags["root-dir"], nodeconfig.KubeletDir)
	thing, measure, _ := strings.Cut(signal, ".")
	if thing == "imagefs" && q.Prerequisites != nil {
		directory = q.Prerequisites.RuntimeRoot
	}
	used := func(gauge observed.Gauge) float64 { return 100 - 100*float64(gauge.Free)/float64(max(gauge.Total, 1)) }
	disk := resources.Disks[directory]
	name := fmt.Sprintf("the disk of %s (mounted at %s)", directory, disk.Mount)
	switch {
	case thing == "memory":
		return resources.Memory, fmt.Sprintf("the host has %s of memory available", size(resources.Memory.Free))
	case thing == "pid":
		return resources.PIDs, fmt.Sprintf("the host has %d process IDs left", resources.PIDs.Free)
	case thing != "nodefs" && thing != "imagefs":
		return observed.Gauge{}, ""
	case measure == "inodesFree":
		return disk.Inodes, fmt.Sprintf("%s has used %.0f%% of its inodes", name, used(disk.Inodes))
	}
	return disk.Space, fmt.Sprintf("%s is %.0f%% full, with %s of %s free",
		name, used(disk.Space), size(disk.Space.Free), size(disk.Space.Total))
}

func size(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}

// shortages describes each threshold that the host is below, by its signal.
func (q *inquiry) shortages(settings nodeconfig.Settings, flags map[string]string) map[string]string {
	found := map[string]string{}
	for _, t := range thresholds(settings, flags) {
		if gauge, state := q.gauge(t.signal, flags); t.crossed(gauge) {
			found[t.signal] = fmt.Sprintf("%s, and %s %s is %s", state, t.setting, t.signal, t.least)
		}
	}
	return found
}

func inOrder(shortages map[string]string) (texts []string) {
	for _, signal := range slices.Sorted(maps.Keys(shortages)) {
		texts = append(texts, shortages[signal])
	}
	return texts
}

func shortageHint(want Spec) string {
	return "on the host, free what is short; or lower that threshold in kubelet_config (" +
		want.Where("kubelet_config") + ")"
}

// eviction fails if the kubelet would start evicting pods. What a node is short of already does not count:
// that must not keep it from being repaired.
func (c checks) eviction(q *inquiry) *tasks.Failure {
	base := withDefaultThresholds(c.baseSettings())
	found := q.shortages(nodeconfig.Merge(base, c.overrides()), c.launch.flags)
	if !c.plan.Blank && len(found) > 0 {
		before, _ := nodeconfig.ParseSettings(c.Host.Files[nodeconfig.SettingsPath].Content)
		for signal := range q.shortages(nodeconfig.Merge(base, before), newLaunch(*c.Service, nil).flags) {
			delete(found, signal)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return failure.New(failure.NodeUnhealthy,
		"the kubelet would evict its pods, and take no new ones: "+strings.Join(inOrder(found), "; "),
		shortageHint(q.want))
}
