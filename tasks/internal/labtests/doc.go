// Package labtests tests the modules that change a whole machine, on the lab's hosts.
package labtests
