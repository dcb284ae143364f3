package playbook

import "fmt"

// CheckConnection refuses a type of connection that we don't have.
func CheckConnection(name string) error {
	switch shortName(name) {
	case "ssh", "smart", "paramiko", "paramiko_ssh", "local":
		return nil
	}
	return fmt.Errorf("the connection %q is not supported; use ssh or local", name)
}

// IsLocal reports whether a type of connection means the controller itself.
func IsLocal(connection string) bool { return shortName(connection) == "local" }

// CheckBecomeMethod refuses a way of changing user that we don't have.
func CheckBecomeMethod(name string) error {
	if shortName(name) != "sudo" {
		return fmt.Errorf("the become method %q is not supported; use sudo, or log in as the user", name)
	}
	return nil
}
