package memlimit

import (
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

func systemLimit() int64 {
	least := uint64(None)
	var data syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &data) == nil {
		least = min(least, data.Cur)
	}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, group, _ := strings.Cut(string(groups), "0::")
	for dir := path.Join("/sys/fs/cgroup", strings.TrimSpace(group)); strings.HasPrefix(dir, "/sys/fs/cgroup"); dir = path.Dir(dir) {
		text, _ := os.ReadFile(path.Join(dir, "memory.max"))
		if bytes, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, bytes)
		}
	}
	return int64(least)
}
