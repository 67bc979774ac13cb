package store

import (
	"os"
	"syscall"
)

func inodeAndChange(info os.FileInfo) (inode uint64, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, stat.Ctim.Nano()
}
