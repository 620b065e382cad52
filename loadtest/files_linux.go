package loadtest

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserveFiles makes room for n open files ahead of time. Linux grows a process's
// table of them by doubling, and each time stalls every thread that opens one, for
// milliseconds or far longer: in the middle of the very stampede being measured.
// Failing to reserve costs only that.
func reserveFiles(n int) {
	var limit unix.Rlimit
	file, err := os.Open(os.DevNull)
	if err != nil {
		return
	}
	defer file.Close()
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	if high, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, int(min(uint64(n), limit.Cur-1))); err == nil {
		unix.Close(high)
	}
}
