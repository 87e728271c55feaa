//go:build !linux && !darwin

package blobstore

import "os"

func flush(file *os.File) error { return file.Sync() }
