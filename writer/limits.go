package writer

import (
	"cmp"
	"errors"
	"math/bits"
	"runtime"

	"github.com/skeplake/skep/internal/memory"
)

const (
	groupRows = 1 << 20
	// chunkBytes is what a leaf has of a row group on average. Larger chunks leave the processor's cache.
	chunkBytes = 2 << 20
	// So many files may stay open between row groups. An upload holds memory, and a local file only a descriptor.
	openUploads, mostOpenFiles = 24, 1024
	// maxRowBytes keeps offsets and Parquet's page sizes within 32 bits.
	maxRowBytes = 1 << 30
	// workFactor is about how many times their own size rows take while they are
	// encoded: they are read from the spill file, joined, and turned into pages.
	workFactor = 3
	// budgetPerCore is how much budget it takes to keep a core busy. Each core that encodes keeps
	// a compressor and room for a chunk, which a smaller budget could not spare.
	budgetPerCore = 32 << 20
	// fileBufferBytes gathers the small chunks of a row group into one write.
	fileBufferBytes = 64 << 10
)

// limits are the sizes that follow from the options and the budget. Bytes of rows are counted before encoding.
type limits struct {
	partitions int
	fileBytes  int64

	cores     int // that sort or encode at a time
	jobs      int // that run at a time, and so uploads
	openFiles int

	blockBytes, groupBytes int
	smallGroupBytes        int // of a row group that is written early
	earlyBytes             int // that wait before the first is
	intakeBytes            int // of the pieces that are being sorted
	flightBytes            int // of the rows in jobs: enough for every core, if the budget allows
	slabBytes              int
	// Blocks are swept into memory while they hold from minSweep to maxSweep bytes. A larger
	// sweep would raise the peak, since it frees the blocks only when it has made all fragments.
	minSweep, maxSweep int
	minSpill           int // the room that rows have before they spill, whatever others hold

	codebookBytes  int // of all together
	workerBytes    int // of all compressors and file buffers
	partitionBytes int // of one partition's key, state and file statistics
}

func newLimits(o Options, budget int64, s *schema, local bool) (*limits, error) {
	if o.Memory < 0 || o.TargetFileSize < 0 || o.MaxPartitions < 0 || o.Workers < 0 {
		return nil, errors.New("the memory budget, file size, partition limit and worker count cannot be negative")
	}
	total, codecBytes := int(max(budget, 4<<10)), s.format.CodecBytes()
	l := &limits{
		partitions:     cmp.Or(o.MaxPartitions, DefaultMaxPartitions),
		fileBytes:      cmp.Or(o.TargetFileSize, DefaultTargetFileSize),
		cores:          min(cmp.Or(o.Workers, runtime.GOMAXPROCS(0)), max(2, total/budgetPerCore)),
		slabBytes:      1 << (bits.Len(uint(min(total/32, 8<<20))) - 1), // a power of two, to fit huge pages
		minSweep:       min(total/16, 32<<20),
		maxSweep:       min(total/4, 160<<20),
		minSpill:       min(total/2, 2<<20),
		partitionBytes: 512 + 128*len(s.leaves),
	}
	// Encoding has about a sixth of the budget, which should hold more than two row groups.
	l.groupBytes = min(max(len(s.leaves), 4)*chunkBytes, 64<<20, total/16/workFactor)
	l.groupBytes = int(min(int64(l.groupBytes), l.fileBytes/2+1))
	l.blockBytes = min(8<<20, l.groupBytes*3/4+1)
	l.earlyBytes = total / 8
	l.codebookBytes = total / 32
	l.intakeBytes = total / 32
	l.flightBytes = max(l.cores, 2) * (l.groupBytes + l.blockBytes)
	l.openFiles, l.smallGroupBytes = openUploads, l.groupBytes
	if local {
		l.smallGroupBytes /= 8
		// A service has other uses for descriptors, and other writes.
		l.openFiles = max(l.openFiles, min(descriptorLimit()/16, mostOpenFiles))
	}
	l.jobs = min(l.cores+1, 32)
	if !local {
		l.jobs = max(l.jobs, 16) // they wait on the network
	}
	// A budget too small even for two workers is passed, rather than left with no room for rows.
	l.workerBytes = min(l.cores*codecBytes+l.jobs*fileBufferBytes, total/8)
	return l, nil
}

// coresFor is how many cores it pays to wake for some bytes of rows.
func (l *limits) coresFor(bytes int) int { return min(l.cores, 1+bytes>>19) }

// amount measures some rows.
type amount struct{ rows, bytes int }

func (a *amount) add(more amount) {
	a.rows += more.rows
	a.bytes += more.bytes
}

// reaches reports whether the rows have maxBytes, or are as many as a row group may have.
func (a amount) reaches(maxBytes int) bool { return a.bytes >= maxBytes || a.rows >= groupRows }

// meter keeps something that grows and shrinks on the account.
type meter struct {
	account *memory.Account
	bytes   int
}

func (m *meter) set(bytes int) {
	m.account.Add(int64(bytes - m.bytes))
	m.bytes = bytes
}
