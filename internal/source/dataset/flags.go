package dataset

import (
	"strconv"

	"github.com/spf13/pflag"
)

// AddReadingFlags defines the flags that say how files are read. skep load and SQL's read_files share them,
// so that the flag which a refusal names works in both.
func (o *Options) AddReadingFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Format, "input-format", "", "`FORMAT` of the files: csv, tsv, json, parquet or arrow (default: by their content)")
	flags.StringVar(&o.Encoding, "encoding", "", "`NAME` of the encoding of text that is not UTF-8, such as windows-1252")
	flags.StringVar(&o.Delimiter, "delimiter", "", "`CHAR` between fields, or tab (default: detected)")
	flags.BoolVar(&o.NoQuotes, "no-quotes", false, "read double quotes in CSV as ordinary text")
	flags.StringVar(&o.Escape, "escape", "", "`CHAR` that makes text of the quote, delimiter or line break after it, such as '\\'")
	flags.BoolVar(&o.PadRows, "pad-rows", false, "fill a CSV row that has too few fields with NULLs")
	flags.StringVar(&o.RowsAt, "rows-at", "", "`PATH` of the JSON array that holds the rows, such as data or result.items")
	flags.Func("skip-rows", "skip `N` lines above the header (default: detected)", func(text string) error {
		n, err := strconv.Atoi(text)
		o.SkipRows = &n
		return err
	})
	flags.BoolVar(&o.NoHeader, "no-header", false, "the first row is data, and columns go by position")
	flags.StringVar(&o.SummaryRows, "summary-rows", "", "what to do with rows of units, totals and footnotes: `skip|keep`")
	flags.BoolVar(&o.KeepEmptyRows, "keep-empty-rows", false, "load a CSV row whose fields are all empty as NULLs")
	flags.StringVar(&o.Decimal, "decimal", "", "the decimal mark: `point|comma` (default: detected)")
	flags.StringVar(&o.DateOrder, "date-order", "", "the order in dates such as 03/04/2026: `dmy|mdy|ymd`")
	flags.StringArrayVar(&o.Nulls, "null", nil, "`TEXT` that means NULL, such as NA (repeatable)")
	flags.StringArrayVar(&o.Types, "type", nil, "`COLUMN=TYPE` for a new column or a field such as buyer.zip; string keeps JSON text (repeatable)")
	flags.StringVar(&o.Timezone, "timezone", "", "the `ZONE` of times that have none, such as Europe/London (default: UTC)")
	flags.BoolVar(&o.CutNanoseconds, "cut-nanoseconds", false, "drop the digits of a time below a microsecond")
}

// AddShapingFlags defines the flags that say what is made of the rows.
func (o *Options) AddShapingFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.Rename, "rename", nil, "call columns by other names: `OLD=NEW,...`")
	flags.StringArrayVar(&o.Set, "set", nil, "compute a column in SQL: `NAME=EXPRESSION` (repeatable)")
	flags.StringArrayVar(&o.Where, "where", nil, "load only the rows that meet a SQL `CONDITION`")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "leave `COLUMNS` out: a,b")
}
