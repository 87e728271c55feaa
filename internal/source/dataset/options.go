package dataset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
	"github.com/skeplake/skep/internal/format/delimited"
	"github.com/skeplake/skep/internal/format/spelling"
	"github.com/skeplake/skep/internal/format/unpack"
)

// Options settles what files leave open. Each field holds the flag of skep load
// that has its name, and the zero value finds everything out from the files.
type Options struct {
	Format        string // csv, tsv, json, parquet or arrow
	Encoding      string
	Delimiter     string // one character, or tab
	NoQuotes      bool
	SkipRows      *int // lines above the header
	NoHeader      bool
	KeepEmptyRows bool
	Escape        string // one character
	PadRows       bool
	RowsAt        string   // keys, with dots between them
	SummaryRows   string   // skip or keep
	Decimal       string   // point or comma
	DateOrder     string   // dmy, mdy or ymd
	Nulls         []string // texts that mean NULL
	Types         []string // COLUMN=TYPE

	CutNanoseconds bool
	Timezone       string
	// MaxErrors is how many bad rows may be set aside for [Plan.Rejected].
	MaxErrors int64

	Rename  []string // lists of OLD=NEW
	Set     []string // NAME=EXPRESSION
	Where   []string // conditions
	Exclude []string // lists of columns

	DeleteWhen string // a condition
}

type format uint8

const (
	formatCSV format = iota + 1
	formatJSON
	formatParquet
	formatArrow
)

var formats = map[string]format{
	"csv": formatCSV, "tsv": formatCSV, "json": formatJSON, "jsonl": formatJSON, "ndjson": formatJSON,
	"parquet": formatParquet, "arrow": formatArrow, "arrows": formatArrow, "feather": formatArrow,
}

// settings is Options, checked.
type settings struct {
	format   format
	encoding encoding.Encoding
	csv      delimited.Options
	style    spelling.Style
	nulls    []string
	rowsAt   string
	types    []typeChoice

	cutNanoseconds bool
	maxErrors      int64
	shape          shape
}

type typeChoice struct {
	column string
	t      types.Type
}

func (o Options) settings() (settings, error) {
	s := settings{nulls: o.Nulls, rowsAt: o.RowsAt}
	s.csv = delimited.Options{
		NoQuotes: o.NoQuotes, SkipRows: o.SkipRows, NoHeader: o.NoHeader, KeepEmpty: o.KeepEmptyRows, PadRows: o.PadRows, Nulls: o.Nulls,
	}
	s.cutNanoseconds = o.CutNanoseconds
	s.style.CutNanoseconds, s.maxErrors = o.CutNanoseconds, o.MaxErrors
	var errs [9]error
	s.format, errs[0] = choose("--input-format", o.Format, formats)
	s.encoding, errs[1] = unpack.Encoding(o.Encoding)
	s.csv.Delimiter, s.csv.Escape, errs[2] = o.dialect()
	s.csv.Summaries, errs[3] = choose("--summary-rows", o.SummaryRows, map[string]delimited.Summaries{"skip": delimited.Skip, "keep": delimited.Keep})
	s.style.Mark, errs[4] = choose("--decimal", o.Decimal, map[string]byte{"point": '.', "comma": ',', ".": '.', ",": ','})
	s.style.Order, errs[5] = choose("--date-order", o.DateOrder, map[string]spelling.Order{"dmy": spelling.DMY, "mdy": spelling.MDY, "ymd": spelling.YMD})
	s.types, errs[6] = parseTypes(o.Types)
	s.style.Zone, errs[7] = o.zone()
	s.shape, errs[8] = o.shape()
	if o.SkipRows != nil && *o.SkipRows < 0 {
		return s, fmt.Errorf("--skip-rows cannot be %d", *o.SkipRows)
	}
	return s, errors.Join(errs[:]...)
}

func choose[T any](flag, word string, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(word)]
	if !ok && word != "" {
		return choice, fmt.Errorf("%s cannot be %q; the choices are %q", flag, word, slices.Sorted(maps.Keys(choices)))
	}
	return choice, nil
}

func (o Options) dialect() (delimiter, escape byte, err error) {
	if delimiter, err = o.delimiter(); err != nil || o.Escape == "" {
		return delimiter, 0, err
	}
	escape = o.Escape[0]
	mayDelimit := escape == delimiter || delimiter == 0 && strings.ContainsAny(o.Escape, ",;|")
	if len(o.Escape) > 1 || escape <= ' ' || escape > '~' || mayDelimit {
		return 0, 0, fmt.Errorf(`--escape cannot be %q; it is one ASCII character other than a blank or a delimiter, such as '\'`, o.Escape)
	}
	return delimiter, escape, nil
}

func (o Options) delimiter() (byte, error) {
	switch text := o.Delimiter; {
	case strings.EqualFold(text, "tab"), text == `\t`, text == "" && strings.EqualFold(o.Format, "tsv"):
		return '\t', nil
	case text == "":
		return 0, nil
	case len(text) > 1 || text[0] > '~' || strings.ContainsAny(text, "\x00\"\r\n"):
		return 0, fmt.Errorf("--delimiter cannot be %q; it is tab, or one ASCII character other than a quote or a line break", text)
	default:
		return text[0], nil
	}
}

// zone takes no abbreviation, since BST, CST and IST each mean several zones.
func (o Options) zone() (*time.Location, error) {
	if o.Timezone == "" {
		return nil, nil
	}
	if offset, err := time.Parse("-07:00", o.Timezone); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(o.Timezone, seconds), nil
	}
	if named, ok := zone.Named(o.Timezone); ok && (strings.Contains(o.Timezone, "/") || o.Timezone == "UTC") {
		return named, nil
	}
	return nil, fmt.Errorf("--timezone cannot be %q; it is a name such as Europe/London, an offset such as +05:30, or UTC", o.Timezone)
}

func parseTypes(choices []string) ([]typeChoice, error) {
	var parsed []typeChoice
	for _, choice := range choices {
		at := strings.LastIndexByte(choice, '=')
		if at < 0 {
			return nil, fmt.Errorf("--type %q: write COLUMN=TYPE, as in zip=string", choice)
		}
		t, err := types.Parse(strings.ToLower(strings.TrimSpace(choice[at+1:])))
		if err == nil && t.Kind == types.Null {
			err = errors.New("a column cannot be void")
		}
		if err != nil {
			return nil, fmt.Errorf("--type %q: %w", choice, err)
		}
		parsed = append(parsed, typeChoice{column: strings.TrimSpace(choice[:at]), t: t})
	}
	return parsed, nil
}
