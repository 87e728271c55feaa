package dataset

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skeplake/skep/internal/data/types"
)

// pins tell a survey the nested kinds that the table or --type gives some columns of a file, or parts of them.
// A file is sampled before those are known, and that loses what two kinds of column need: the keys of a struct
// that looks like a map, and the JSON in a field of CSV. A plan that meets one pins it, and asks for a survey.
type pins map[string]types.Kind

func pinBelow(parent, header string) string { return parent + "\x00" + strings.ToLower(header) }

// pin returns the feed's key among the pins of its file.
func (f *feed) pin() string {
	if f.parent != nil {
		return pinBelow(f.parent.pin(), f.header)
	}
	return f.file.pinOf(slices.Index(f.file.columns, f.fileColumn), f.header)
}

// pinOf returns the key of a column. Those of CSV may have no headers, and those of JSON have no fixed order.
func (f *file) pinOf(col int, header string) string {
	if f.format == formatCSV {
		return strconv.Itoa(col)
	}
	return pinBelow("", header)
}

// pinPath has the file surveyed again, with the feed and those above it seen as what their outputs are.
func (f *feed) pinPath() {
	file := f.file.file
	if file.pins == nil {
		file.pins = pins{}
	}
	file.surveyed, f.file.isStale = false, true
	for ; f != nil; f = f.parent {
		file.pins[f.pin()] = f.output.Type.Kind
	}
}
