package machine

import (
	"context"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// ReadResources reads how much the machine has left of its memory, its process IDs and the directories' disks.
func ReadResources(ctx context.Context, host tasks.Host, directories []string) (*observed.Resources, error) {
	found, err := probe(ctx, host, "resources", directories...)
	return parseResources(found, directories), err
}

// parseResources leaves what it can't read as not known.
func parseResources(found hostcmd.Sections, directories []string) *observed.Resources {
	resources := &observed.Resources{Disks: map[string]observed.Disk{}}
	var total, free, available, limit, running, threads int64
	var load float64
	if _, err := fmt.Sscanf(found["memory"], "MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %d", &total, &free,
		&available); err == nil {
		resources.Memory = observed.Gauge{Free: available << 10, Total: total << 10}
	}
	if _, err := fmt.Sscanf(found["pids"], "%d\n%f %f %f %d/%d", &limit, &load, &load, &load, &running,
		&threads); err == nil {
		resources.PIDs = observed.Gauge{Free: limit - threads, Total: limit}
	}
	lines := func(heading string) []string { return strings.Split(strings.TrimSpace(found[heading]), "\n") }
	writable, sizes, mounts := lines("writable"), lines("sizes"), lines("mounts")
	if len(writable) != len(directories) || len(sizes) != len(directories) || len(mounts) != len(directories) {
		return resources
	}
	for i, directory := range directories {
		disk := observed.Disk{Mount: mounts[i], ReadOnly: writable[i] == "no"}
		var block, blocks, forUsers, forRoot int64
		if _, err := fmt.Sscan(sizes[i], &block, &blocks, &forUsers, &forRoot, &disk.Inodes.Total,
			&disk.Inodes.Free); err == nil {
			disk.Space = observed.Gauge{Free: forUsers * block, Total: blocks * block}
			disk.Reserved = (forRoot - forUsers) * block
			resources.Disks[directory] = disk
		}
	}
	return resources
}
