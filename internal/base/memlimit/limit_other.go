//go:build !linux

package memlimit

func systemLimit() int64 { return None }
