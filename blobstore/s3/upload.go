package s3

import (
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/skeplake/skep/blobstore/internal/cloud"
)

func (provider) PutCost(size int64) cloud.Cost { return cloud.PartsCost(size) }

// Put sends straight from body. gocloud's writer would copy it into buffers that it grows as it reads.
func (p provider) Put(ctx context.Context, key string, body *io.SectionReader, when cloud.Condition) error {
	if parts := cloud.Parts(body, when); len(parts) > 1 {
		return p.putParts(ctx, key, parts, body.Size())
	}
	request := &s3.PutObjectInput{
		Bucket: &p.bucket, Key: &key, Body: body, ContentType: new(cloud.ContentType),
		ChecksumAlgorithm: p.checksumAlgorithm(), IfMatch: cloud.IfMatch(when.Tag),
	}
	if when.Absent {
		request.IfNoneMatch = new("*")
	}
	_, err := p.client.PutObject(ctx, request)
	if err != nil && when.Tag != "" && explain(err).Status == http.StatusNotImplemented {
		return p.Put(ctx, key, cloud.FromStart(body), cloud.Condition{})
	}
	return err
}

// checksumAlgorithm is empty for a store that gets no optional checksums.
func (p provider) checksumAlgorithm() types.ChecksumAlgorithm {
	if p.client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenRequired {
		return ""
	}
	return types.ChecksumAlgorithmCrc32
}

// putParts retries each step after the first, since the upload would otherwise start again from its first byte.
func (p provider) putParts(ctx context.Context, key string, parts []*io.SectionReader, size int64) error {
	upload, err := p.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &p.bucket, Key: &key, ContentType: new(cloud.ContentType), ChecksumAlgorithm: p.checksumAlgorithm(),
	})
	if err != nil {
		return err
	}
	m := multipart{p, key, upload.UploadId}
	sent := make([]types.CompletedPart, len(parts))
	err = cloud.SendParts(ctx, len(parts), func(ctx context.Context, i int) (err error) {
		sent[i], err = m.send(ctx, int32(i+1), parts[i])
		return err
	})
	if err == nil {
		err = m.complete(ctx, sent, size)
	}
	if err != nil {
		m.abort(ctx)
	}
	return err
}

// multipart is an upload that has begun.
type multipart struct {
	provider
	key string
	id  *string
}

func (m multipart) send(ctx context.Context, number int32, part *io.SectionReader) (sent types.CompletedPart, err error) {
	err = m.policy.Retry(ctx, m.Explain, func() error {
		reply, err := m.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &m.bucket, Key: &m.key, UploadId: m.id, PartNumber: &number,
			Body: cloud.FromStart(part), ChecksumAlgorithm: m.checksumAlgorithm(),
		})
		if err == nil {
			sent = types.CompletedPart{PartNumber: &number, ETag: reply.ETag, ChecksumCRC32: reply.ChecksumCRC32}
		}
		return err
	})
	return sent, err
}

func (m multipart) complete(ctx context.Context, parts []types.CompletedPart, size int64) error {
	return m.policy.Retry(ctx, m.Explain, func() error {
		_, err := m.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &m.bucket, Key: &m.key, UploadId: m.id,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}, MpuObjectSize: &size,
		})
		return err
	})
}

// abort runs even if ctx has ended. If it fails, the bucket's lifecycle rule has to clear the parts.
func (m multipart) abort(ctx context.Context) {
	ctx, cancel := m.policy.CleanUpContext(ctx)
	defer cancel()
	_ = m.policy.Retry(ctx, m.Explain, func() error {
		_, err := m.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &m.bucket, Key: &m.key, UploadId: m.id})
		return err
	})
}
