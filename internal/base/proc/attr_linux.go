package proc

import "syscall"

// ownGroup also has the kernel stop the program if the runner is killed outright. The kernel watches the
// thread that started it, and Go ends a thread only with a goroutine that is locked to it.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
