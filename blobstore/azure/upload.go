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

func (provider) PutCost(size int64) cloud.Cost { return cloud.PartsCost(size) }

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
	if blocks := cloud.Parts(body, when); len(blocks) > 1 {
		return p.putBlocks(ctx, client, blocks)
	}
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

// putBlocks retries each step, since the upload would otherwise start again from its first byte.
// The blocks of one that fails stay hidden until Azure discards them.
func (p provider) putBlocks(ctx context.Context, client *blockblob.Client, blocks []*io.SectionReader) error {
	// All writers of a key share its uncommitted blocks, so the ids are unique to this upload. They must be of one length.
	upload := rand.Text()
	ids := make([]string, len(blocks))
	err := cloud.SendParts(ctx, len(blocks), func(ctx context.Context, i int) error {
		ids[i] = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%06d", upload, i))
		return p.stage(ctx, client, ids[i], blocks[i])
	})
	if err != nil {
		return err
	}
	var discarded bool
	err = p.limits.Retry(ctx, p.Explain, func() error {
		_, err := client.CommitBlockList(ctx, ids, nil)
		discarded = bloberror.HasCode(err, bloberror.InvalidBlockList)
		return err
	})
	if discarded {
		return &cloud.Error{Text: "another write to the key discarded the blocks of this one", Kind: cloud.Broken}
	}
	return err
}

func (p provider) stage(ctx context.Context, client *blockblob.Client, id string, block *io.SectionReader) error {
	sum, err := checksum(block)
	if err != nil {
		return err
	}
	return p.limits.Retry(ctx, p.Explain, func() error {
		_, err := client.StageBlock(ctx, id, fromStart(block), &blockblob.StageBlockOptions{TransactionalValidation: sum})
		return err
	})
}

func fromStart(body *io.SectionReader) io.ReadSeekCloser {
	return streaming.NopCloser(cloud.FromStart(body))
}

// checksum has Azure refuse a body that was damaged on the way. The SDK's own would hold the body in memory.
func checksum(body *io.SectionReader) (azblob.TransferValidationTypeMD5, error) {
	hash := md5.New()
	_, err := io.Copy(hash, fromStart(body))
	return hash.Sum(nil), err
}
