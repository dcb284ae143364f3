// Package prepare tests, in the lab, the playbooks that run around a join, and the node modules in a user's own.
package prepare
