package dataset_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/source/dataset"
)

func FuzzAnyFileLoadsOrIsRefusedByName(f *testing.F) {
	for _, seed := range []string{"Title\n\na;b\n1,5;\"x\"\nTotal;2\n", "sep=|\na|b\n|kg\n1|2\n3|4", `[{"a":"2024-01-01"},{"b":[1]}]`, "\xff\xfea\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := read(t, files{"in": text}, dataset.Options{}, dataset.Target{})
		if _, located := errors.AsType[*cells.Error](err); err != nil && !located {
			t.Fatalf("the error names no file: %v", err)
		}
	})
}

// What a new table holds of nested JSON, printed as JSON, loads as the same again.
func FuzzNestedJSONLoadsBackOrIsRefusedByName(f *testing.F) {
	f.Add(`{"a":[1,null,2.5],"B":{"1":"x\n"}}`, `{"b":{},"c":[[],[{"+1":true}]]}`)
	f.Add(`[{"a":"2026-03-01"},{}]`, `[{"a":"\ud800"},3]`)
	f.Fuzz(func(t *testing.T, first, second string) {
		got, err := read(t, values(first, second), dataset.Options{}, dataset.Target{})
		if _, located := errors.AsType[*cells.Error](err); err != nil && !located {
			t.Fatalf("the error names no file: %v", err)
		}
		typeName, isNested := strings.CutPrefix(got.columns, "v:")
		if err != nil || !isNested || !strings.HasSuffix(typeName, ">") || strings.Contains(typeName, " ") || strings.Contains(typeName, "void") {
			return
		}
		printed := slices.Clone(got.rows)
		for i, row := range printed {
			if row == "NULL" {
				printed[i] = "null"
			}
		}
		again, err := read(t, values(printed...), dataset.Options{}, tableOf(t, got.columns))
		if err != nil || again.String() != got.String() {
			t.Fatalf("loaded\n%s\nand then %v\n%s", got, err, again)
		}
	})
}
