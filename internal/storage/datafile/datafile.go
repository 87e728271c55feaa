// Package datafile names skep's data files. The name is how upkeep tells them from other files.
package datafile

import (
	"path"
	"strings"

	"github.com/google/uuid"
)

const prefix, suffix = "skep-", ".parquet"

// NewName returns a base name that no other file has.
func NewName() string { return prefix + uuid.NewString() + suffix }

// IsOwn reports whether the last part of a key is a name that [NewName] gives.
func IsOwn(key string) bool {
	name := path.Base(key)
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix))
	return err == nil && name == prefix+id.String()+suffix
}

// ChecksumOf returns the hidden file in which Hadoop keeps the checksum of a local one.
func ChecksumOf(key string) string { return path.Join(path.Dir(key), "."+path.Base(key)+".crc") }
