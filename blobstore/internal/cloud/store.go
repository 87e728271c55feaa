// Package cloud makes a gocloud bucket a [blobstore.Store]. It holds all that the clouds share.
package cloud

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"gocloud.dev/blob"
	"golang.org/x/sync/semaphore"

	"github.com/skeplake/skep/blobstore"
)

// New returns the root of a bucket. Unless it is at the cloud's own endpoint,
// put-if-absent is tested before it is trusted.
func New(policy *Policy, blobs *blob.Bucket, provider Provider, ownEndpoint bool) blobstore.Store {
	b := &bucket{url: policy.Bucket, policy: policy, blobs: blobs, provider: provider}
	b.uploads = semaphore.NewWeighted(uploadDescriptors)
	b.conditional.Store(ownEndpoint)
	return store{bucket: b}.public()
}

type bucket struct {
	url         string
	policy      *Policy
	blobs       *blob.Bucket
	provider    Provider
	conditional atomic.Bool         // put-if-absent is known to work
	uploads     *semaphore.Weighted // of uploadDescriptors
	sending     sync.Map            // for each key being uploaded, a channel that closes at the end
}

type store struct {
	*bucket
	prefix string // "", or ends in a slash
}

func (s store) Location() string { return strings.TrimSuffix(s.url+"/"+s.prefix, "/") }

func (s store) Sub(dir string) blobstore.Store {
	return store{s.bucket, strings.TrimLeft(path.Join("/", s.prefix, dir)+"/", "/")}.public()
}

// do runs one operation on the whole key, and names the place if it fails.
func (s store) do(ctx context.Context, op, key string, run func(key string) error) error {
	err := ctx.Err()
	if leadsOut(key) || op == "write" && !utf8.ValidString(s.prefix+key) { // no read could name such an object
		err = fs.ErrInvalid
	}
	if err == nil {
		err = run(s.prefix + key)
	}
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: blobstore.Join(s.Location(), key), Err: err}
}

// request is do for an operation that is repeated as a whole.
func (s store) request(ctx context.Context, op, key string, try func(key string) error) error {
	return s.do(ctx, op, key, func(key string) error {
		return s.policy.Retry(ctx, s.provider.Explain, func() error { return try(key) })
	})
}

func (s store) Stat(ctx context.Context, key string) (info blobstore.Info, err error) {
	if key == "" {
		return info, &fs.PathError{Op: "stat", Path: s.Location(), Err: fs.ErrNotExist}
	}
	err = s.request(ctx, "stat", key, func(key string) (err error) {
		info, err = s.provider.Stat(ctx, key)
		return err
	})
	info.Key = key
	return info, err
}

func (s store) List(ctx context.Context, dir string, opts blobstore.ListOptions) iter.Seq2[blobstore.Info, error] {
	return func(yield func(blobstore.Info, error) bool) {
		err := s.do(ctx, "list", dir, func(prefix string) error {
			if prefix != "" && !strings.HasSuffix(prefix, "/") {
				prefix += "/"
			}
			return s.list(ctx, prefix, opts, yield)
		})
		if err != nil {
			yield(blobstore.Info{}, err)
		}
	}
}

// pageSize is the usual number of keys in one reply to a listing.
const pageSize = 1000

func (s store) list(ctx context.Context, prefix string, opts blobstore.ListOptions, yield func(blobstore.Info, error) bool) error {
	after := ""
	if s.prefix+opts.After > prefix {
		after = s.prefix + opts.After
	}
	request := s.provider.ListOptions(prefix, after)
	if opts.Shallow {
		request.Delimiter = "/"
	}
	dirs := map[string]bool{}
	for entries, unwanted := s.blobs.List(request), 0; ; {
		entry, err := s.next(ctx, entries)
		if entry == nil {
			return err
		}
		name, tag := s.provider.Listed(entry)
		// Consoles and Hadoop mark a directory with an object, which may be listed beside the directory itself.
		name, isDir := strings.CutSuffix(name, "/")
		if len(name) <= len(prefix) || isDir && (!opts.Shallow || dirs[name]) {
			continue
		}
		if isDir {
			dirs[name] = true
		}
		info := blobstore.Info{Key: name[len(s.prefix):], Size: entry.Size, ModTime: entry.ModTime, IsDir: isDir, Tag: tag}
		if info.Key > opts.After && !yield(info, nil) {
			return nil
		}
		if opts.Skip == "" || !strings.HasPrefix(info.Key, opts.Skip+"/") {
			continue
		}
		// Keys come in order, so a new listing can start near the end of that directory.
		if unwanted++; unwanted == pageSize {
			return s.list(ctx, prefix, blobstore.ListOptions{After: max(opts.After, info.Key, opts.Skip+"/~")}, yield)
		}
	}
}

// next returns the next entry of a listing, or nil at its end. A page that fails is asked for again.
func (s store) next(ctx context.Context, entries *blob.ListIterator) (entry *blob.ListObject, err error) {
	err = s.policy.Retry(ctx, s.provider.Explain, func() (err error) {
		entry, err = entries.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection, not the end
			return nil
		}
		return err
	})
	return entry, err
}

func (s store) Put(ctx context.Context, key string, data []byte) error {
	return s.put(ctx, key, sectionOf(data), Condition{})
}

func (s store) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	err := s.put(ctx, key, sectionOf(data), Condition{Absent: true})
	if errors.Is(err, fs.ErrExist) {
		s.conditional.Store(true)
	}
	return err
}

// PutIfUnchanged looks first, for the sake of stores that ignore the condition.
func (s store) PutIfUnchanged(ctx context.Context, info blobstore.Info, data []byte) error {
	now, err := s.Stat(ctx, info.Key)
	if err == nil && now.Tag == info.Tag {
		if err = s.put(ctx, info.Key, sectionOf(data), Condition{Tag: info.Tag}); err == nil {
			return nil
		}
	}
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "write", Path: blobstore.Join(s.Location(), info.Key), Err: blobstore.ErrChanged}
	}
	return err
}

func (s store) IsProven() bool { return s.conditional.Load() }

// put sends a body with a condition whole: S3's imitators may ignore the condition otherwise,
// and on Azure writers that race would discard each other's parts.
func (s store) put(ctx context.Context, key string, body *io.SectionReader, when Condition) error {
	return s.request(ctx, "write", key, func(key string) error {
		if provider, ok := s.provider.(PartsProvider); ok && body.Size() > partSize(1) && when == (Condition{}) {
			return s.putParts(ctx, provider, key, partsOf(body))
		}
		return s.provider.Put(ctx, key, FromStart(body), when)
	})
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// CheckPutIfAbsent puts one fresh key twice, and wants to be refused. A store
// that takes one write a second to a key throttles the second put, which is then repeated.
func (s store) CheckPutIfAbsent(ctx context.Context, dir string) error {
	if s.conditional.Load() {
		return ctx.Err()
	}
	key := path.Join(dir, ".skep-"+rand.Text()+".tmp")
	defer func() {
		ctx, cancel := s.policy.CleanUpContext(ctx)
		defer cancel()
		_ = s.Delete(ctx, key) // a probe that stays does no harm
	}()
	for _, content := range []string{"first", "second"} {
		err := s.PutIfAbsent(ctx, key, []byte(content))
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s ignores put-if-absent, so concurrent commits would overwrite each other; writing needs a store with conditional writes: %w",
		s.url, errors.ErrUnsupported)
}

func (s store) Delete(ctx context.Context, key string) error {
	// An upload that is still under way would bring the object back.
	if done, ok := s.sending.Load(s.prefix + key); ok {
		select {
		case <-done.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return s.delete(ctx, key, "")
}

// DeleteIfUnchanged looks first, for the sake of stores that ignore the condition.
func (s store) DeleteIfUnchanged(ctx context.Context, info blobstore.Info) error {
	switch now, err := s.Stat(ctx, info.Key); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || now.Tag != info.Tag:
		return err
	}
	return s.delete(ctx, info.Key, info.Tag)
}

func (s store) delete(ctx context.Context, key, tag string) error {
	err := s.request(ctx, "delete", key, func(key string) error { return s.provider.Delete(ctx, key, tag) })
	if errors.Is(err, fs.ErrNotExist) || tag != "" && errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
