//go:build !linux

package loadtest

// reserveFiles is needed only on Linux.
func reserveFiles(int) {}
