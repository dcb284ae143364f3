package observed

// Resources is what a machine has left of the things that the kubelet evicts pods over.
type Resources struct {
	// Disks has the file system on which each directory is, or would be made.
	Disks        map[string]Disk
	Memory, PIDs Gauge
}

// Gauge is how much of something is free. Total is 0 if that is not known.
type Gauge struct{ Free, Total int64 }

// Disk is a mounted file system.
type Disk struct {
	Mount         string
	ReadOnly      bool
	Space, Inodes Gauge
	// Reserved is the space that only root may use, on top of Space.Free.
	Reserved int64
}

// Addressing is what a kubelet with no --node-ip picks its Node's address from.
type Addressing struct {
	// Known is false on a host that has no ip program.
	Known bool
	// Named has the addresses that the node's name resolves to there, and Routed those of the interfaces
	// that its default routes leave by. Both are in the order in which the kubelet tries them.
	Named, Routed []string
}

// ConfigFile is a file that bears on how pods are started.
type ConfigFile struct{ Path, Content string }
