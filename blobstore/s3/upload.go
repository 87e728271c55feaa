package s3

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/skeplake/skep/blobstore/internal/cloud"
)

func (provider) PutMemory(int64) int64 { return cloud.RequestMemory }

// Put sends straight from body. gocloud's writer would copy it into buffers that it grows as it reads.
func (p provider) Put(ctx context.Context, key string, body *io.SectionReader, when cloud.Condition) error {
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

// BeginParts implements [cloud.PartsProvider].
func (p provider) BeginParts(ctx context.Context, key string) (cloud.Multipart, error) {
	upload, err := p.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &p.bucket, Key: &key, ContentType: new(cloud.ContentType), ChecksumAlgorithm: p.checksumAlgorithm(),
	})
	if err != nil {
		return nil, err
	}
	return &multipart{provider: p, key: key, id: upload.UploadId, sent: map[int]types.CompletedPart{}}, nil
}

type multipart struct {
	provider
	key string
	id  *string

	mu   sync.Mutex
	sent map[int]types.CompletedPart
	size int64 // of those
}

func (m *multipart) Send(ctx context.Context, number int, body *io.SectionReader) error {
	return m.policy.Retry(ctx, m.Explain, func() error {
		request := &s3.UploadPartInput{
			Bucket: &m.bucket, Key: &m.key, UploadId: m.id, PartNumber: new(int32(number)),
			Body: cloud.FromStart(body), ChecksumAlgorithm: m.checksumAlgorithm(),
		}
		reply, err := m.client.UploadPart(ctx, request)
		if err != nil {
			return err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sent[number] = types.CompletedPart{PartNumber: request.PartNumber, ETag: reply.ETag, ChecksumCRC32: reply.ChecksumCRC32}
		m.size += body.Size()
		return nil
	})
}

func (m *multipart) Complete(ctx context.Context, count int) error {
	parts := make([]types.CompletedPart, count)
	for i := range parts {
		parts[i] = m.sent[i+1]
	}
	return m.policy.Retry(ctx, m.Explain, func() error {
		_, err := m.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &m.bucket, Key: &m.key, UploadId: m.id,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}, MpuObjectSize: &m.size,
		})
		return err
	})
}

// Abort leaves the parts to the bucket's lifecycle rule if it fails.
func (m *multipart) Abort(ctx context.Context) {
	ctx, cancel := m.policy.CleanUpContext(ctx)
	defer cancel()
	_ = m.policy.Retry(ctx, m.Explain, func() error {
		_, err := m.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &m.bucket, Key: &m.key, UploadId: m.id})
		return err
	})
}
