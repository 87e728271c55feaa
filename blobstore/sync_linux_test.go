package blobstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestSyncfsIsTrustedOnlyWhereItReportsErrors(t *testing.T) {
	for _, c := range []struct {
		release    string
		fileSystem uint32
		want       bool
	}{
		{"5.8.0", unix.EXT4_SUPER_MAGIC, true},
		{"6.1.0-18-amd64", unix.XFS_SUPER_MAGIC, true},
		{"5.15.0", unix.BTRFS_SUPER_MAGIC, true},
		{"5.7.19", unix.EXT4_SUPER_MAGIC, false},
		{"4.18.0-513.el8", unix.XFS_SUPER_MAGIC, false},
		{"unknown", unix.EXT4_SUPER_MAGIC, false},
		{"6.1.0", unix.NFS_SUPER_MAGIC, false},
		{"6.1.0", unix.FUSE_SUPER_MAGIC, false},
		{"6.1.0", unix.OVERLAYFS_SUPER_MAGIC, false},
	} {
		if got := trustSyncfs(c.release, c.fileSystem); got != c.want {
			t.Errorf("trustSyncfs(%q, %#x) = %t", c.release, c.fileSystem, got)
		}
	}
}

func fill(t *testing.T, files int) (*localBatch, *localUpload) {
	t.Helper()
	batch := local{t.TempDir()}.NewBatch().(*localBatch)
	for i := 1; ; i++ {
		upload, err := batch.Create(t.Context(), fmt.Sprint(i))
		if err == nil && i == files {
			return batch, upload.(*localUpload)
		}
		if err != nil || upload.Close() != nil {
			t.Fatalf("file %d: %v", i, err)
		}
	}
}

func wantLastingFailure(t *testing.T, batch *localBatch) {
	t.Helper()
	for range 2 {
		if _, ok := errors.AsType[*fs.PathError](batch.Sync(t.Context())); !ok {
			t.Error("Sync lost the failure")
		}
	}
}

func TestFailedFsyncFailsEverySync(t *testing.T) {
	batch, last := fill(t, fewFiles)
	if batch.isLarge() {
		t.Error("a small batch would sync the whole file system")
	}
	reader, writer, err := os.Pipe() // fsync fails on a pipe
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	last.file.Close()
	last.file = writer
	if err := last.Close(); err != nil {
		t.Fatal(err)
	}
	wantLastingFailure(t, batch)
}

func TestFailedSyncfsFailsEverySync(t *testing.T) {
	batch, last := fill(t, fewFiles+1)
	if err := last.Close(); err != nil {
		t.Fatal(err)
	}
	if batch.volume == nil {
		t.Skip("syncfs is not used on this file system")
	}
	batch.volume.dir.Close()
	wantLastingFailure(t, batch)
}

func TestFailedEarlySyncFailsEverySync(t *testing.T) {
	batch, last := fill(t, 1)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	batch.noteDirty(writer, earlySyncBytes)
	if err := last.Close(); err != nil {
		t.Fatal(err)
	}
	wantLastingFailure(t, batch)
}

func TestEveryFileOfASmallBatchGetsItsOwnSync(t *testing.T) {
	batch, last := fill(t, fewFiles)
	if err := last.Close(); err != nil {
		t.Fatal(err)
	}
	batch.mu.Lock()
	batch.err = errors.New("this keeps the list of the files")
	batch.mu.Unlock()
	if batch.Sync(t.Context()) == nil || len(batch.flushed) != fewFiles {
		t.Errorf("%d of %d files were synced", len(batch.flushed), fewFiles)
	}
}

func TestSmallBatchThatIsNeverSyncedClosesItsFiles(t *testing.T) {
	batch, last := fill(t, 3)
	last.Abort()
	for isOpen := true; isOpen; time.Sleep(patience) {
		batch.mu.Lock()
		isOpen = batch.volume != nil || len(batch.flushed) < 2
		batch.mu.Unlock()
	}
	if len(batch.waiting) > 0 {
		t.Errorf("%d files are still open", len(batch.waiting))
	}
}
