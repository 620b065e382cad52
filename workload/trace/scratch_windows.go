package trace

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// scratchFile returns a file that Windows removes once it is closed, by any kind of exit.
func scratchFile() (*os.File, error) {
	const deleteOnClose = 0x04000000 // FILE_FLAG_DELETE_ON_CLOSE, which OpenFile passes on
	return os.OpenFile(filepath.Join(os.TempDir(), "stampede-trace-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}
