package source

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

// metered counts the reads of some bytes, and fails those that reach brokenFrom.
type metered struct {
	data         []byte
	brokenFrom   int64
	reads, bytes atomic.Int64
}

var errBroken = errors.New("broken")

func (m *metered) ReadAt(p []byte, offset int64) (int, error) {
	if m.brokenFrom > 0 && offset+int64(len(p)) > m.brokenFrom {
		return 0, errBroken
	}
	m.reads.Add(1)
	m.bytes.Add(int64(len(p)))
	return bytes.NewReader(m.data).ReadAt(p, offset)
}

const testBlock = 32 << 10

func remoteFile(size int) (*File, *metered) {
	m := &metered{data: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.data)
	return &File{Object: Borrowed(m), Size: int64(size), readAhead: 2 * testBlock}, m
}

func TestStreamOfABucketFetchesEachBlockOnce(t *testing.T) {
	file, m := remoteFile(10*testBlock + 1)
	got, err := io.ReadAll(iotest.HalfReader(file.Stream(WholeFile)))
	if err != nil || !bytes.Equal(got, m.data) || m.reads.Load() != 11 || m.bytes.Load() != file.Size {
		t.Errorf("got %d bytes, %v, from %d reads of %d bytes", len(got), err, m.reads.Load(), m.bytes.Load())
	}
}

func TestStreamOfABucketFailsWhereItsBlockDid(t *testing.T) {
	file, m := remoteFile(10 * testBlock)
	m.brokenFrom = 4 * testBlock
	if got, err := io.ReadAll(file.Stream(WholeFile)); !errors.Is(err, errBroken) || !bytes.Equal(got, m.data[:m.brokenFrom]) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestFileInOrderGivesAnyRange(t *testing.T) {
	for seed := range uint64(30) {
		file, m := remoteFile(20*testBlock + int(seed)%3)
		file = file.InOrder()
		var readers sync.WaitGroup
		for reader := range uint64(3) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, reader))
				for at := 0; at <= len(m.data); {
					got := make([]byte, 1+random.IntN(1<<random.IntN(18)))
					want := m.data[at:min(at+len(got), len(m.data))]
					n, err := file.ReadAt(got, int64(at))
					if !bytes.Equal(got[:n], want) || (n < len(got)) != errors.Is(err, io.EOF) {
						t.Errorf("seed %d: %d bytes at %d gave %d, %v", seed, len(got), at, n, err)
					}
					at = max(0, at+len(got)+random.IntN(3)/2*(random.IntN(3*testBlock)-testBlock))
				}
			})
		}
		readers.Wait()
	}
}
