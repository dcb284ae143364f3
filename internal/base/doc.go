// Package base holds the small helpers that both the Ansible engine and the Kubernetes side need.
// It does no I/O. The larger ones are packages below it.
package base
