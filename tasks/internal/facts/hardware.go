package facts

import (
	"cmp"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
)

// hardwareScript bounds the one step that a dead NFS server can hang.
const hardwareScript = `section meminfo; cat /proc/meminfo
section cpuinfo; grep -E '^(processor|vendor_id|model name|physical id|cpu cores|siblings)' /proc/cpuinfo
section nproc; nproc
section uptime; cat /proc/uptime
section mounts; grep -E '^(/|[^ ]*:/)' /proc/mounts
section sizes; grep -E '^(/|[^ ]*:/)' /proc/mounts | cut -d' ' -f2 | timeout -s KILL "$timeout" sh -c '
	while read -r dir; do set -- "$@" "$(printf %b "$dir")"; done; exec stat -f -c "%S %b %a %c %d %n" "$@"' sh
for name in product_name product_serial product_uuid product_version sys_vendor bios_vendor bios_version; do
	show /sys/class/dmi/id/$name
done`

func parseHardware(s hostcmd.Sections, f facts) {
	parseMemory(s["meminfo"], f)
	parseProcessors(s["cpuinfo"], f)
	uptime, _, _ := strings.Cut(s["uptime"], ".")
	f.add(facts{"uptime_seconds": number(uptime), "processor_nproc": number(s["nproc"]), "mounts": parseMounts(s)})
	for _, name := range []string{
		"product_name", "product_serial", "product_uuid",
		"product_version", "sys_vendor", "bios_vendor", "bios_version",
	} {
		f[strings.Replace(name, "sys_", "system_", 1)] = cmp.Or(s.Line("/sys/class/dmi/id/"+name), "NA")
	}
}

func parseMemory(meminfo string, f facts) {
	mb := func(name string) int { return number(after(meminfo, name+":")) / 1024 }
	total, free, swap, swapFree := mb("MemTotal"), mb("MemFree"), mb("SwapTotal"), mb("SwapFree")
	available := free + mb("Cached") + mb("Buffers")
	f.add(facts{
		"memtotal_mb": total, "memfree_mb": free, "swaptotal_mb": swap, "swapfree_mb": swapFree,
		"memory_mb": facts{
			"real":    facts{"total": total, "free": free, "used": total - free},
			"nocache": facts{"free": available, "used": total - available},
			"swap":    facts{"total": swap, "free": swapFree, "used": swap - swapFree, "cached": mb("SwapCached")},
		},
	})
}

func parseProcessors(cpuinfo string, f facts) {
	described, sockets := []string{}, map[string]bool{}
	threads, cores, siblings := 0, 1, 1
	for _, line := range hostcmd.Lines(cpuinfo) {
		key, v, _ := strings.Cut(line, ":")
		switch key, v = strings.TrimSpace(key), strings.TrimSpace(v); key {
		case "processor":
			threads, described = threads+1, append(described, v)
		case "vendor_id", "model name":
			described = append(described, v)
		case "physical id":
			sockets[v] = true
		case "cpu cores":
			cores = max(1, number(v))
		case "siblings":
			siblings = number(v)
		}
	}
	f.add(facts{
		"processor": described, "processor_count": cmp.Or(len(sockets), threads), "processor_cores": cores,
		"processor_threads_per_core": max(1, siblings/cores), "processor_vcpus": threads,
	})
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMounts(s hostcmd.Sections) []facts {
	sizes := map[string]facts{}
	for _, line := range hostcmd.Lines(s["sizes"]) {
		fields := strings.SplitN(line, " ", 6)
		n := func(i int) int { return number(item(fields, i)) }
		sizes[item(fields, 5)] = facts{
			"block_size": n(0), "block_total": n(1), "block_available": n(2), "block_used": n(1) - n(2),
			"size_total": n(0) * n(1), "size_available": n(0) * n(2),
			"inode_total": n(3), "inode_available": n(4), "inode_used": n(3) - n(4),
		}
	}
	mounts := []facts{}
	for _, line := range hostcmd.Lines(s["mounts"]) {
		dir := mountEscapes.Replace(word(line, 1))
		mount := facts{
			"device":  mountEscapes.Replace(word(line, 0)),
			"mount":   dir,
			"fstype":  word(line, 2),
			"options": word(line, 3),
		}
		mount.add(sizes[dir])
		mounts = append(mounts, mount)
	}
	return mounts
}
