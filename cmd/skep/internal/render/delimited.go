package render

import (
	"bufio"
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// delimited prints TSV, CSV and Lines.
type delimited struct {
	out         *bufio.Writer
	separator   byte
	null        string
	quoted      string              // the characters that put a value in quotes
	escape      func(string) string // nil off a terminal
	widths      []int               // by column, what a CHAR is padded to
	asJSON      []bool              // the columns that Hive would print in a form that cannot be read back
	line, value []byte
}

func newTSV(out *bufio.Writer, schema *arrow.Schema, opts Options) encoder {
	d := &delimited{out: out, separator: '\t', null: "NULL", escape: onTerminal(opts, Escape)}
	for _, field := range schema.Fields() {
		var width int
		if t := column.TypeOf(field); t.Kind == types.Char {
			width = t.Length
		}
		d.widths = append(d.widths, width)
	}
	if opts.Header {
		d.header(schema)
	}
	return d
}

func newCSV(out *bufio.Writer, schema *arrow.Schema, opts Options) encoder {
	d := &delimited{out: out, separator: ',', quoted: ",\"\r\n", escape: onTerminal(opts, Escape)}
	d.asJSON = make([]bool, schema.NumFields())
	for c, field := range schema.Fields() {
		for part := range types.All(column.TypeOf(field).Fields) {
			if part.Type.Kind == types.Binary {
				d.asJSON[c] = true
			}
		}
	}
	if schema.NumFields() == 1 {
		d.quoted += ";|\t\x01" // with no comma to go by, a reader would take one of these for the delimiter
	}
	d.header(schema)
	return d
}

func newLines(out *bufio.Writer, opts Options) encoder {
	return &delimited{out: out, separator: '\t', escape: onTerminal(opts, EscapeLines)}
}

func onTerminal(opts Options, escape func(string) string) func(string) string {
	if !opts.Terminal {
		return nil
	}
	return escape
}

// header leaves the names in the line, to go out with whatever is written first.
func (d *delimited) header(schema *arrow.Schema) {
	for c, name := range column.Names(schema) {
		d.separate(c)
		d.field([]byte(name))
	}
	d.line = append(d.line, '\n')
}

func (d *delimited) row(columns []arrow.Array, i int) error {
	for c, values := range columns {
		d.separate(c)
		if column.IsNull(values, i) {
			d.line = append(d.line, d.null...)
			continue
		}
		if d.asJSON != nil && d.asJSON[c] {
			d.value = column.AppendJSON(d.value[:0], values, i)
		} else {
			d.value = column.AppendText(d.value[:0], values, i)
		}
		if d.widths != nil && d.widths[c] > 0 {
			d.value = fmt.Appendf(nil, "%-*s", d.widths[c], d.value)
		}
		d.field(d.value)
	}
	d.line = append(d.line, '\n')
	return d.close()
}

func (d *delimited) separate(c int) {
	if c > 0 {
		d.line = append(d.line, d.separator)
	}
}

func (d *delimited) field(value []byte) {
	if d.escape != nil {
		value = []byte(d.escape(string(value)))
	}
	if d.needsQuotes(value) {
		d.line = append(d.line, '"')
		d.line = append(d.line, bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...)
		d.line = append(d.line, '"')
		return
	}
	d.line = append(d.line, value...)
}

// needsQuotes also tells an empty string from NULL, and keeps the blanks that readers would drop.
func (d *delimited) needsQuotes(value []byte) bool {
	return d.quoted != "" && (len(value) == 0 || value[0] <= ' ' || value[len(value)-1] <= ' ' || bytes.ContainsAny(value, d.quoted))
}

func (d *delimited) close() error {
	_, err := d.out.Write(d.line)
	d.line = d.line[:0]
	return err
}
