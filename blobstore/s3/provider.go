package s3

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/blobstore/internal/cloud"
)

// provider implements [cloud.Provider].
type provider struct {
	client *s3.Client
	bucket string
	policy *cloud.Policy
	keys   *credentials
}

func (provider) ReadOptions(key, tag string) *blob.ReaderOptions {
	return &blob.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		request, err := cloud.As[*s3.GetObjectInput](as)
		if err == nil {
			request.Key = &key
			request.IfMatch = cloud.IfMatch(tag)
		}
		return err
	}}
}

func (provider) ReadTag(r *blob.Reader) string {
	var reply s3.GetObjectOutput
	r.As(&reply)
	return cloud.TagOf(reply.ETag)
}

func (provider) ListOptions(prefix, after string) *blob.ListOptions {
	return &blob.ListOptions{BeforeList: func(as func(any) bool) error {
		request, err := cloud.As[*s3.ListObjectsV2Input](as)
		if err != nil {
			return err
		}
		request.Prefix = &prefix
		if after != "" && request.ContinuationToken == nil {
			request.StartAfter = &after
		}
		return nil
	}}
}

func (provider) Listed(entry *blob.ListObject) (key, tag string) {
	var object types.Object
	var dir types.CommonPrefix
	if entry.As(&dir) {
		return aws.ToString(dir.Prefix), ""
	}
	entry.As(&object)
	return aws.ToString(object.Key), cloud.TagOf(object.ETag)
}

func (p provider) Stat(ctx context.Context, key string) (blobstore.Info, error) {
	head, err := p.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &p.bucket, Key: &key})
	if err != nil {
		return blobstore.Info{}, err
	}
	return blobstore.Info{Size: aws.ToInt64(head.ContentLength), ModTime: aws.ToTime(head.LastModified), Tag: cloud.TagOf(head.ETag)}, nil
}

// Delete spares the HEAD request that gocloud would send first.
func (p provider) Delete(ctx context.Context, key, tag string) error {
	_, err := p.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &p.bucket, Key: &key, IfMatch: cloud.IfMatch(tag)})
	if err != nil && tag != "" && explain(err).Status == http.StatusNotImplemented {
		return p.Delete(ctx, key, "")
	}
	return err
}
