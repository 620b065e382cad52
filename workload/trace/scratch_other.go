//go:build !windows

package trace

import "os"

// scratchFile returns a file without a name, so that no kind of exit leaves it behind.
func scratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "stampede-trace-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
