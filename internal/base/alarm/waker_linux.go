package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// waker is a timerfd that the runtime's poller watches and nothing reads. If a
// call fails, the timer beside it is merely less punctual.
type waker struct {
	file *os.File
	fd   int
}

func (w *waker) set(wait time.Duration) {
	if w.file == nil {
		fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			return
		}
		w.file, w.fd = os.NewFile(uintptr(fd), "alarm"), fd
	}
	_ = unix.TimerfdSettime(w.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(wait.Nanoseconds())}, nil)
}

func (w *waker) close() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
}
