package azure

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	azblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/skeplake/skep/blobstore/internal/cloud"
)

const (
	maxNameLength = 1024
	maxSegments   = 254
)

func (provider) PutMemory(int64) int64 { return cloud.RequestMemory }

// checkName refuses a name that Azure would not take, or would change, so that a listing would not find it again.
func checkName(key string) error {
	switch {
	case strings.Contains(key, `\`) || strings.Contains(key+"/", "./"):
		return errors.New("on Azure, a name cannot hold a backslash or have a part that ends in a dot")
	case utf8.RuneCountInString(key) > maxNameLength || strings.Count(key, "/") >= maxSegments:
		return fmt.Errorf("on Azure, a name has at most %d characters and %d parts", maxNameLength, maxSegments)
	}
	return nil
}

// Put sends straight from body. gocloud's writer would copy it into buffers, and escape the key.
func (p provider) Put(ctx context.Context, key string, body *io.SectionReader, when cloud.Condition) error {
	if err := checkName(key); err != nil {
		return err
	}
	client := p.client.NewBlockBlobClient(key)
	sum, err := checksum(body)
	if err != nil {
		return err
	}
	options := &blockblob.UploadOptions{TransactionalValidation: sum, AccessConditions: ifMatch(when.Tag)}
	if when.Absent {
		options.AccessConditions = &azblob.AccessConditions{
			ModifiedAccessConditions: &azblob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
		}
	}
	_, err = client.Upload(ctx, fromStart(body), options)
	return err
}

// BeginParts implements [cloud.PartsProvider], and needs no request.
func (p provider) BeginParts(_ context.Context, key string) (cloud.Multipart, error) {
	return blockUpload{p, p.client.NewBlockBlobClient(key), rand.Text()}, checkName(key)
}

type blockUpload struct {
	provider
	blob *blockblob.Client
	id   string
}

// blockID is unique to this upload, since all writers of a key share its uncommitted blocks. Ids must be of one length.
func (u blockUpload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%06d", u.id, number-1))
}

func (u blockUpload) Send(ctx context.Context, number int, block *io.SectionReader) error {
	sum, err := checksum(block)
	if err != nil {
		return err
	}
	options := &blockblob.StageBlockOptions{TransactionalValidation: sum}
	return u.limits.Retry(ctx, u.Explain, func() error {
		_, err := u.blob.StageBlock(ctx, u.blockID(number), fromStart(block), options)
		return err
	})
}

func (u blockUpload) Complete(ctx context.Context, count int) error {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = u.blockID(i + 1)
	}
	var discarded bool
	err := u.limits.Retry(ctx, u.Explain, func() error {
		_, err := u.blob.CommitBlockList(ctx, ids, nil)
		discarded = bloberror.HasCode(err, bloberror.InvalidBlockList)
		return err
	})
	if discarded {
		return &cloud.Error{Text: "another write to the key discarded the blocks of this one", Kind: cloud.Broken}
	}
	return err
}

// Abort has no request to make. The blocks stay hidden until Azure discards them.
func (blockUpload) Abort(context.Context) {}

func fromStart(body *io.SectionReader) io.ReadSeekCloser {
	return streaming.NopCloser(cloud.FromStart(body))
}

// checksum has Azure refuse a body that was damaged on the way. The SDK's own would hold the body in memory.
func checksum(body *io.SectionReader) (azblob.TransferValidationTypeMD5, error) {
	hash := md5.New()
	_, err := io.Copy(hash, fromStart(body))
	return hash.Sum(nil), err
}
