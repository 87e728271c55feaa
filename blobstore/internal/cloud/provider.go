package cloud

import (
	"context"
	"fmt"
	"io"

	"gocloud.dev/blob"

	"github.com/skeplake/skep/blobstore"
)

// Provider does what differs between clouds. Keys are whole and are stored as
// they are: gocloud rewrites some, and other engines would not find those.
// A method makes one try, and the store repeats it.
type Provider interface {
	// ReadOptions makes gocloud read key, on condition that it has tag unless that is "".
	ReadOptions(key, tag string) *blob.ReaderOptions
	// ReadTag returns the tag of the object that r reads, or "" if the reply has none.
	ReadTag(r *blob.Reader) string
	// ListOptions makes gocloud list prefix. It may skip keys up to after.
	ListOptions(prefix, after string) *blob.ListOptions
	// Listed returns the stored name of an entry in a listing, and its tag. That of a directory ends in a slash.
	Listed(entry *blob.ListObject) (key, tag string)
	// Stat describes key.
	Stat(ctx context.Context, key string) (blobstore.Info, error)
	// Delete removes key, on condition that it has tag unless that is "".
	Delete(ctx context.Context, key, tag string) error
	// Put stores all of body or nothing.
	Put(ctx context.Context, key string, body *io.SectionReader, when Condition) error
	// PutMemory is how many bytes Put holds for a body of the given size.
	PutMemory(size int64) int64
	// Explain rewords an error of the cloud's SDK, without credentials.
	Explain(err error) *Error
}

// Condition limits a put to a key that is free, or to the object with a tag. The zero value always holds.
type Condition struct {
	Absent bool
	Tag    string
}

// ContentType is set on every object, or the SDK would guess one.
const ContentType = "application/octet-stream"

// As returns the SDK's own value from one of gocloud's hooks.
func As[T any](as func(any) bool) (T, error) {
	var value T
	if !as(&value) {
		return value, fmt.Errorf("this version of gocloud does not offer a %T", value)
	}
	return value, nil
}
