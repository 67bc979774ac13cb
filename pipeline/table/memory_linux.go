package table

import "syscall"

// adviseHugePages covers every huge page that the memory touches, or its two ends would be left to small pages.
func adviseHugePages(address, size uintptr) {
	const hugePage = 2 << 20
	from, to := address&^(hugePage-1), (address+size+hugePage-1)&^(hugePage-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE) // it is only advice
}
