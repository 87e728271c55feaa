package decode_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestEveryTruncationIsAnError(t *testing.T) {
	rows, _ := samples(1, 20)
	data := write(t, rows)
	for size := range data {
		if _, _, err := readAll(t.Context(), data[:size]); !errors.Is(err, decode.ErrCorrupt) {
			t.Fatalf("the first %d bytes give %v", size, err)
		}
	}
}

func TestChangedValueFailsItsChecksum(t *testing.T) {
	type row struct {
		Text string `parquet:",plain"`
	}
	data := write(t, []row{{"a"}, {"middle"}, {"z"}})
	data[bytes.Index(data, []byte("middle"))] = 'f'
	if _, _, err := readAll(t.Context(), data); !errors.Is(err, decode.ErrCorrupt) {
		t.Errorf("reading gives %v", err)
	}
	if err := decode.Check(bytes.NewReader(data), int64(len(data))); !errors.Is(err, decode.ErrCorrupt) {
		t.Errorf("Check gives %v", err)
	}
}

func TestCheckAcceptsNestedColumns(t *testing.T) {
	data := write(t, []mixed{{Tags: []string{"a", "b", "c"}}, {}})
	testenv.Check(t, decode.Check(bytes.NewReader(data), int64(len(data))))
}

func withFooter(body, footer []byte) []byte {
	file := append(append([]byte("PAR1"), body...), footer...)
	return append(binary.LittleEndian.AppendUint32(file, uint32(len(footer))), "PAR1"...)
}

// onePage assembles a file of one optional INT32 column around a page.
func onePage(t *testing.T, codec format.CompressionCodec, header format.PageHeader, body []byte) []byte {
	t.Helper()
	header.CompressedPageSize, header.CRC = int32(len(body)), int32(crc32.ChecksumIEEE(body))
	page, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	testenv.Check(t, err)
	page = append(page, body...)
	rows := int64(header.DataPageHeader.V.NumValues)
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{
		Schema: []format.SchemaElement{
			{Name: "root", NumChildren: thrift.New[int32](1)},
			{Name: "n", Type: thrift.New(format.Int32), RepetitionType: thrift.New(format.Optional)},
		},
		RowGroups: []format.RowGroup{{NumRows: rows, Columns: []format.ColumnChunk{{MetaData: format.ColumnMetaData{
			Type: format.Int32, Codec: codec, NumValues: rows, DataPageOffset: 4, TotalCompressedSize: int64(len(page)),
		}}}}},
	})
	testenv.Check(t, err)
	return withFooter(page, footer)
}

func TestRetiredBitPackedLevelsAreRead(t *testing.T) {
	header := format.PageHeader{
		UncompressedPageSize: 9,
		DataPageHeader:       thrift.New(format.DataPageHeader{NumValues: 3, DefinitionLevelEncoding: format.BitPacked}),
	}
	_, got, err := readAll(t.Context(), onePage(t, format.Uncompressed, header, []byte{0b011_00000, 1, 0, 0, 0, 2, 0, 0, 0}))
	testenv.Check(t, err)
	sameCells(t, got, [][]string{{"NULL", "1", "2"}})
}

func TestDeclaredSizesAreNotAllocated(t *testing.T) {
	files := map[string][]byte{
		"list":   withFooter(nil, []byte{0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0}),
		"string": withFooter(nil, []byte{0x68, 0xff, 0xff, 0xff, 0xff, 0x07, 0}),
		"depth":  withFooter(nil, bytes.Repeat([]byte{0x1c}, 1<<20)),
	}
	for _, codec := range codecs[1:] {
		body, err := codec.Encode(nil, make([]byte, 100))
		testenv.Check(t, err)
		header := format.PageHeader{UncompressedPageSize: 1 << 30, DataPageHeader: thrift.New(format.DataPageHeader{NumValues: 1 << 30})}
		files[codec.String()] = onePage(t, codec.CompressionCodec(), header, body)
	}
	for name, data := range files {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := readAll(t.Context(), data)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, decode.ErrCorrupt) || used > 32<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, used)
		}
	}
}

// seeds are small files whose page checksums are hidden, so that damage reaches the decoders.
func seeds(t testing.TB) (files [][]byte) {
	rows, _ := samples(1, 40)
	for i, codec := range append(codecs[:3:3], &parquet.Uncompressed) {
		files = append(files, write(t, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2)))
	}
	nested, _ := orders(20, func(row int) int { return row % 3 })
	files = append(files, write(t, nested, parquet.DataPageVersion(1)), write(t, nested, parquet.DataPageVersion(2)))
	for _, data := range files {
		for _, chunk := range metadataOf(t, data).RowGroups[0].Columns {
			offset := chunk.MetaData.DataPageOffset
			if chunk.MetaData.DictionaryPageOffset > 0 {
				offset = chunk.MetaData.DictionaryPageOffset
			}
			for end := offset + chunk.MetaData.TotalCompressedSize; offset < end; {
				offset += hideChecksum(t, data[offset:])
			}
		}
	}
	return append(files,
		handMade(t, "?v/1/LIST *array/1/LIST *array", 3, "021,332,78|00,10,"),
		handMade(t, "?v/1/MAP *map/2/KEY_VALUE !key ?value", 3, "0100,2210,78", "0100,3210,9"))
}

func metadataOf(t testing.TB, data []byte) *format.FileMetaData {
	f, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	testenv.Check(t, err)
	return f.Metadata()
}

// hideChecksum makes the page's checksum a field that readers skip, and returns the page's size.
func hideChecksum(t testing.TB, page []byte) int64 {
	var header format.PageHeader
	r := bytes.NewReader(page)
	testenv.Check(t, thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(&header))
	size := len(page) - r.Len()
	header.CRC = 0
	shorter, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	testenv.Check(t, err)
	// An unknown string field, before the closing zero, takes up the room.
	if room := size - len(shorter); room >= 2 {
		clear(page[:size])
		copy(page, append(shorter[:len(shorter)-1], 0xf8, byte(room-2)))
	}
	return int64(size) + int64(header.CompressedPageSize)
}

func panicked(err error) bool {
	_, recovered := errors.AsType[runtime.Error](err)
	return recovered
}

// survive reads a damaged file. It may succeed with all its rows or fail, but by a check and not by a recovered panic.
func survive(t *testing.T, data []byte) error {
	f, err := decode.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	schema, err := f.Schema()
	if err != nil || f.Rows() > 1<<20 {
		return err
	}
	_, _ = f.Bounds(schema)
	columns, err := cells(f.Read(t.Context(), schema))
	if panicked(err) {
		t.Fatal(err)
	}
	for _, values := range columns {
		if err == nil && int64(len(values)) != f.Rows() {
			t.Fatalf("read %d of %d rows without an error", len(values), f.Rows())
		}
	}
	return err
}

func TestDamageIsCaughtByChecks(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds(t) {
		testenv.Check(t, survive(t, seed))
		for range 3000 {
			data := bytes.Clone(seed)
			data[rng.IntN(len(data))] = byte(rng.Uint32())
			_ = survive(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range seeds(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = survive(t, data) })
}
