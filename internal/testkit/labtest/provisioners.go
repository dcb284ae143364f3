//go:build lab

package labtest

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

// MainWithProvisioners is Main for tests that call RunIgnition or RunCloudInit. It fetches those
// programs first, as the lab's network reaches no mirror.
func MainWithProvisioners(m *testing.M) {
	flag.Parse()
	if Dir() == "" && flag.Lookup("test.list").Value.String() == "" {
		var err error
		if repository, err = findRepository(); err == nil {
			_, err = lab("", "prepare", "provisioners")
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "labtest:", err)
			os.Exit(1)
		}
	}
	Main(m)
}

// RunIgnition has real Ignition apply a config, and then does what the boot after it would.
func (h *Host) RunIgnition(t testing.TB, config string) {
	t.Helper()
	mustLab(t, "provisioners", h.Name)
	h.WriteFile(t, "/root/config.ign", config)
	h.Sh(t, `
		for stage in fetch files; do
			IGNITION_CONFIG_FILE=/root/config.ign timeout 120 \
				ignition --platform=file --root=/ --log-to-stdout --stage=$stage
		done
		systemctl daemon-reload
		while read -r verb unit; do
			systemctl preset "$unit"
			[ "$verb" != enable ] || systemctl start "$unit"
		done </etc/systemd/system-preset/20-ignition.preset`)
}

// RunCloudInit has real cloud-init go through the stages of a first boot with this user data.
func (h *Host) RunCloudInit(t testing.TB, userData string) {
	t.Helper()
	mustLab(t, "provisioners", h.Name)
	h.WriteFile(t, "/var/lib/cloud/seed/nocloud/user-data", userData)
	h.WriteFile(t, "/var/lib/cloud/seed/nocloud/meta-data", "instance-id: i1\n")
	h.Sh(t, `
		cloud-init schema --config-file /var/lib/cloud/seed/nocloud/user-data
		cloud-init init --local
		cloud-init init
		cloud-init modules --mode config
		cloud-init modules --mode final`)
}
