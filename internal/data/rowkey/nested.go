package rowkey

import (
	"bytes"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// In the key of a list or map, one of these comes before each entry and one after the last.
const (
	endOfList = iota
	nextEntry
)

// nestedKeys returns the ascending keys of a nested array, without their first bytes. That of a NULL is empty.
func (e *encoder) nestedKeys(arr arrow.Array) (column.Strings, error) {
	parts := column.Unpack(arr)
	slots := parts.Slots()
	entries, err := (&encoder{signedZeros: e.signedZeros}).encode(parts.Children, nil, slots)
	if err != nil {
		return entries, err
	}
	keys := column.Strings{Offsets: make([]int32, parts.Len+1), Data: make([]byte, 0, len(entries.Data)+slots+parts.Len)}
	isMap := arr.DataType().ID() == arrow.MAP
	var list [][]byte
	for row := range parts.Len {
		switch {
		case !parts.IsValid(row):
		case parts.Offsets == nil:
			keys.Data = append(keys.Data, entries.At(row)...)
		default:
			list = list[:0]
			for slot := parts.Offsets[row]; slot < parts.Offsets[row+1]; slot++ {
				list = append(list, entries.At(int(slot)))
			}
			if isMap {
				slices.SortFunc(list, bytes.Compare)
			}
			for _, entry := range list {
				keys.Data = append(append(keys.Data, nextEntry), entry...)
			}
			keys.Data = append(keys.Data, endOfList)
		}
		keys.Offsets[row+1] = int32(len(keys.Data))
	}
	return keys, nil
}
