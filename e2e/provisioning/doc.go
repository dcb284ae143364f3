// Package provisioning tests render, serve and Ignition against the lab. Its tests have the build tag "lab".
package provisioning
