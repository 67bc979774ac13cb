//go:build !linux && !darwin

package store

import "os"

func inodeAndChange(info os.FileInfo) (inode uint64, changed int64) {
	return 0, info.ModTime().UnixNano()
}
