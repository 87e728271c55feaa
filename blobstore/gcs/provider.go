package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/blobstore/internal/cloud"
)

const maxChunkSize = 8 << 20

// provider implements [cloud.Provider].
type provider struct {
	bucket *storage.BucketHandle
	blobs  *blob.Bucket
}

// useObject is a hook that has gocloud work on object.
func useObject(object *storage.ObjectHandle) func(func(any) bool) error {
	return func(as func(any) bool) error {
		handle, err := cloud.As[**storage.ObjectHandle](as)
		if err == nil {
			*handle = object
		}
		return err
	}
}

// errTranscoded stops a read that would be cut short: GCS unpacks such an
// object on the way, so it is longer than its listed size.
var errTranscoded = errors.New("the object has Content-Encoding: gzip, which rules out ranged reads; store it without that encoding, under a name that ends in .gz")

func (p provider) ReadOptions(key, tag string) *blob.ReaderOptions {
	return &blob.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		if err := useObject(p.object(key, tag))(as); err != nil {
			return err
		}
		var reader *storage.Reader
		if as(&reader) && (reader.Attrs.Decompressed || reader.Attrs.ContentEncoding == "gzip") {
			reader.Close()
			return errTranscoded
		}
		return nil
	}}
}

func (provider) ReadTag(r *blob.Reader) string {
	var reader *storage.Reader
	if !r.As(&reader) || reader.Attrs.Generation <= 0 {
		return ""
	}
	return strconv.FormatInt(reader.Attrs.Generation, 10)
}

func (provider) ListOptions(prefix, after string) *blob.ListOptions {
	return &blob.ListOptions{BeforeList: func(as func(any) bool) error {
		query, err := cloud.As[*storage.Query](as)
		if err != nil {
			return err
		}
		query.Prefix, query.StartOffset, query.Projection = prefix, after, storage.ProjectionNoACL
		return query.SetAttrSelection([]string{"Name", "Size", "Updated", "Generation"})
	}}
}

func (provider) Listed(entry *blob.ListObject) (key, tag string) {
	var attrs storage.ObjectAttrs
	entry.As(&attrs)
	return cmp.Or(attrs.Prefix, attrs.Name), strconv.FormatInt(attrs.Generation, 10)
}

func (p provider) Stat(ctx context.Context, key string) (blobstore.Info, error) {
	attrs, err := p.bucket.Object(key).Attrs(ctx)
	if err != nil {
		return blobstore.Info{}, err
	}
	return blobstore.Info{Size: attrs.Size, ModTime: attrs.Updated, Tag: strconv.FormatInt(attrs.Generation, 10)}, nil
}

func (p provider) Delete(ctx context.Context, key, tag string) error {
	return p.object(key, tag).Delete(ctx)
}

// object is key, on condition that it has tag unless that is "".
func (p provider) object(key, tag string) *storage.ObjectHandle {
	object := p.bucket.Object(key)
	if generation, _ := strconv.ParseInt(tag, 10, 64); generation != 0 {
		return object.If(storage.Conditions{GenerationMatch: generation})
	}
	return object
}

// PutMemory is the chunk size. An object that is smaller than a chunk takes one request.
func (provider) PutMemory(size int64) int64 {
	return min((size/googleapi.MinUploadChunkSize+1)*googleapi.MinUploadChunkSize, maxChunkSize)
}

func (p provider) Put(ctx context.Context, key string, body *io.SectionReader, when cloud.Condition) error {
	object := p.object(key, when.Tag)
	if when.Absent {
		object = object.If(storage.Conditions{DoesNotExist: true})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	writer, err := p.blobs.NewWriter(ctx, key, &blob.WriterOptions{
		ContentType: cloud.ContentType,
		BufferSize:  int(p.PutMemory(body.Size())),
		BeforeWrite: useObject(object),
	})
	if err != nil {
		return err
	}
	if _, err = io.Copy(writer, body); err != nil {
		cancel() // or Close would store what came so far
	}
	if err = cmp.Or(err, writer.Close()); statusOf(err) == http.StatusNotFound {
		return errors.Join(storage.ErrBucketNotExist, err)
	}
	return err
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code
	}
	return 0
}

// Explain leaves out the body of a reply that is not GCS's own, since a proxy's may quote the request.
func (provider) Explain(err error) *cloud.Error {
	switch refusal, ok := errors.AsType[*googleapi.Error](err); {
	case errors.Is(err, storage.ErrBucketNotExist):
		return cloud.NoBucket()
	case errors.Is(err, storage.ErrObjectNotExist):
		return &cloud.Error{Status: http.StatusNotFound, Text: "no such object (HTTP 404)"}
	case ok:
		return refused(refusal.Code, refusal.Header, refusal.Message)
	}
	return cloud.Unanswered(err)
}

func refused(status int, header http.Header, message string) *cloud.Error {
	return cloud.Refused(status, header, fmt.Sprintf("%s (HTTP %d)", cmp.Or(message, http.StatusText(status)), status))
}
