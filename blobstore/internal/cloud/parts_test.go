package cloud

import (
	"io"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
)

func TestPartsOfAHugeObjectAreWithinTheCloudsLimits(t *testing.T) {
	const size, mostOfS3 = 3 << 40, 10_000
	var count, total int64
	for p := range partsOf(io.NewSectionReader(nil, 0, size)) {
		count, total = count+1, total+p.body.Size()
		if p.body.Size() > blockblob.MaxStageBlockBytes {
			t.Fatalf("part %d has %d bytes, which Azure refuses", count, p.body.Size())
		}
	}
	if count > mostOfS3 || total != size {
		t.Errorf("%d parts have %d bytes; want %d in at most %d", count, total, int64(size), mostOfS3)
	}
}
