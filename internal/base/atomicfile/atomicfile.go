// Package atomicfile writes files so that a reader, or a later run, sees the old content or all of the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces path with what write produces, making its folder if need be. A link, a device or a pipe,
// such as /dev/stdout, is written through instead, since a rename would put a file in its place.
func Write(path string, write func(*os.File) error) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return WriteVia(filepath.Dir(path), path, write)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// WriteBytes is Write for content that is in memory.
func WriteBytes(path string, data []byte) error { return Write(path, Bytes(data)) }

// WriteVia is Write with the unfinished file in tempDir, which must be on path's file system.
func WriteVia(tempDir, path string, write func(*os.File) error) error {
	temp, err := Temp(tempDir, write)
	if err != nil {
		return err
	}
	return Install(temp, path)
}

// Temp writes a new file in dir and returns its path. On failure it leaves nothing behind.
func Temp(dir string, write func(*os.File) error) (string, error) {
	path := filepath.Join(dir, ".tmp-"+rand.Text())
	var file *os.File
	err := inFolder(dir, func() (err error) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		_ = os.Remove(path)
		return "", err
	}
	return path, nil
}

// Install moves a finished file to path, or removes it if that fails.
func Install(temp, path string) error {
	err := inFolder(filepath.Dir(path), func() error { return os.Rename(temp, path) })
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// inFolder makes dir only if do needs it, which saves a system call for each of many small files.
func inFolder(dir string, do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return do()
}

// Bytes returns a write function that writes data.
func Bytes(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

// CopyOf returns a write function that copies a file, sharing its blocks where the file system can.
func CopyOf(source string) func(*os.File) error {
	return func(f *os.File) error {
		in, err := os.Open(source)
		if err != nil {
			return err
		}
		defer in.Close()
		_, err = io.Copy(f, in)
		return err
	}
}
