package main

import (
	"os"
	"path/filepath"
)

// ansibleConfig returns the configuration file that Ansible would read, or "".
func ansibleConfig() string {
	var places []string
	if named := os.Getenv("ANSIBLE_CONFIG"); named != "" {
		places = append(places, named, filepath.Join(named, "ansible.cfg"))
	}
	// Ansible does not trust a directory that anyone can write to.
	if here, err := os.Stat("."); err == nil && here.Mode().Perm()&0o002 == 0 {
		places = append(places, "ansible.cfg")
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".ansible.cfg"))
	}
	for _, path := range append(places, "/etc/ansible/ansible.cfg") {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}
