// Package system holds the modules for services, accounts, mounts, the kernel and reboots.
package system

import (
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[systemdTask]("systemd_service", "Start, stop, enable or mask a systemd unit.", "systemd"),
		module.Builtin[serviceTask]("service", "Start, stop or enable a service, on a host that runs systemd."),
		module.Builtin[userTask]("user", "Create, change or remove an account, with useradd and its kin."),
		module.Builtin[groupTask]("group", "Create, change or remove a group, with groupadd and its kin."),
		module.From[sysctlTask]("ansible.posix", "sysctl",
			"Set a kernel parameter, in a file and in the running kernel."),
		module.From[modprobeTask]("community.general", "modprobe", "Load or unload a kernel module."),
		module.Builtin[rebootTask]("reboot", "Reboot the host and wait for it to come back."),
		module.Builtin[connectionTask]("wait_for_connection",
			"Wait until the host can be reached and can run a command."),
		module.Builtin[serviceFactsTask]("service_facts", "Gather the fact services, on a host that runs systemd."),
		module.From[mountTask]("ansible.posix", "mount", "Mount or unmount a file system, and keep its line of fstab."),
	}
}
