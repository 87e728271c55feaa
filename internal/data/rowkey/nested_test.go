package rowkey_test

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestNestedValuesSortPartByPart(t *testing.T) {
	for typ, ascending := range map[string]string{
		"array<int>":                    `[[], [null], [null, 1], [-1], [1], [1, null], [1, 0], [2]]`,
		"array<array<string>>":          `[[[]], [[], []], [[""]], [["a"], ["b"]], [["a", "b"]], [["ab"]]]`,
		"struct<s:string,a:array<int>>": `[{}, {"a": []}, {"s": "a", "a": [9]}, {"s": "b"}]`,
	} {
		arr := columntest.FromJSON(t, typ, ascending)
		for want, order := range map[int]rowkey.Order{-1: {}, 1: {Descending: true}} {
			keys, err := rowkey.Encode([]arrow.Array{arr, arr}, []rowkey.Order{order, {}}, arr.Len())
			testenv.Check(t, err)
			for row := 1; row < arr.Len(); row++ {
				if got := bytes.Compare(keys.At(row-1), keys.At(row)); got != want {
					t.Errorf("%s, %+v: rows %d and %d compare as %d", typ, order, row-1, row, got)
				}
			}
		}
	}
}

func TestMapsAreEqualWhateverTheOrderOfTheirEntries(t *testing.T) {
	arr := columntest.FromJSON(t, "map<int,int>", `[[{"key": 1, "value": 5}, {"key": 2}], [{"key": 2}, {"key": 1, "value": 5}],
		[{"key": 2, "value": 5}, {"key": 1}]]`)
	keys, err := rowkey.Encode([]arrow.Array{arr}, nil, arr.Len())
	testenv.Check(t, err)
	if !bytes.Equal(keys.At(0), keys.At(1)) || bytes.Equal(keys.At(0), keys.At(2)) {
		t.Errorf("the keys are %x, %x and %x", keys.At(0), keys.At(1), keys.At(2))
	}
}
