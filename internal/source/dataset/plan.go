package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// Target is the table that the rows are for. The zero value is a new one with no partitions.
type Target struct {
	// Fields are the columns that the table has.
	Fields []arrow.Field
	// Closed refuses other columns.
	Closed bool
	// Keys are the columns that each file must have. Their names match as headers do.
	Keys []string
}

// Plan says which column each column of each file feeds, and how it is read.
type Plan struct {
	*Dataset
	outputs []*output
	names   directory
	files   []*filePlan

	fields []types.Field // of the outputs that some file feeds
	schema *arrow.Schema // of fields
}

// output is a column of the stream.
type output struct {
	name    string
	t       types.Type
	fixed   bool // by the table or by the user
	settled bool // unless it is a string only for want of more values
	field   int  // in the schema, or -1 if no file has the column

	summary spelling.Summary // of its text
	stored  types.Type       // the widest in Parquet and Arrow files
	feeds   []*feed
}

// feed is a column of a file on its way to an output.
type feed struct {
	*fileColumn
	file    *filePlan
	output  *output // nil for a column with neither a name nor a value
	context spelling.Context
	verdict spelling.Verdict
}

type filePlan struct {
	*file
	feeds []*feed

	rows    atomic.Int64 // streamed so far
	skipped skippedRows
}

// errUnsettled asks for a survey where a sample is too little even to guess from.
var errUnsettled = errors.New("the sample does not settle a column")

// Plan chooses the columns of the stream and their types. It surveys the files if the samples will not do.
func (d *Dataset) Plan(ctx context.Context, target Target) (*Plan, error) {
	p, err := d.plan(target)
	if !errors.Is(err, errUnsettled) {
		return p, err
	}
	if err := d.Survey(ctx); err != nil {
		return nil, err
	}
	return d.plan(target)
}

func (d *Dataset) plan(target Target) (*Plan, error) {
	p := &Plan{Dataset: d, names: directory{}}
	for _, field := range target.Fields {
		p.addOutput(&output{name: field.Name, t: column.TypeOf(field), fixed: true})
	}
	for _, f := range d.files {
		if err := p.addFile(f, target); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(p.applyTypes(), p.requireKeys(target.Keys)); err != nil {
		// More rows of JSON may bring the key that is missing.
		if slices.ContainsFunc(d.files, func(f *file) bool { return f.format == formatJSON && !f.surveyed }) {
			return nil, errUnsettled
		}
		return nil, err
	}
	p.judge()
	surveyed := d.Surveyed()
	for _, out := range p.outputs {
		if len(out.feeds) == 0 {
			continue
		}
		if err := out.settle(surveyed); err != nil {
			return nil, err
		}
		out.field = len(p.fields)
		p.fields = append(p.fields, types.Field{Name: out.name, Type: out.t, Nullable: true})
	}
	if len(p.fields) == 0 && !surveyed {
		return nil, errUnsettled
	}
	p.schema = column.ArrowSchema(p.fields)
	return p, nil
}

func (p *Plan) addOutput(out *output) {
	p.names.add(out.name, len(p.outputs))
	out.field, p.outputs = -1, append(p.outputs, out)
}

func (p *Plan) addFile(f *file, target Target) error {
	fp := &filePlan{file: f}
	p.files = append(p.files, fp)
	columns := f.allColumns()
	headers := make([]string, len(columns))
	byPosition := f.format == formatCSV && p.csv.NoHeader
	for i, c := range columns {
		if headers[i] = c.header; byPosition && c.folder == nil && i < len(target.Fields) {
			headers[i] = target.Fields[i].Name
		}
	}
	names := uniqueNames(headers)
	matches := p.names.match(headers, names)
	if err := p.requireKnownColumn(f, matches, target); err != nil {
		return err
	}
	for i, match := range matches {
		c := columns[i]
		feed := &feed{fileColumn: c, file: fp}
		fp.feeds = append(fp.feeds, feed)
		switch {
		case match >= 0:
			feed.output = p.outputs[match]
		case c.header == "" && f.isText() && !byPosition && c.profile.Empty():
			continue // as a delimiter at the end of each line leaves it
		case target.Closed:
			return p.unknownColumn(f, c, names[i])
		case len(p.outputs) == cells.MaxColumns:
			return &cells.Error{Place: f.place(c), Err: cells.ErrTooWide}
		default:
			feed.output = &output{name: p.freeName(names[i])}
			p.addOutput(feed.output)
		}
		feed.output.feeds = append(feed.output.feeds, feed)
	}
	return nil
}

// requireKnownColumn refuses a file that has none of the table's columns, such as a server's error
// message saved in place of the data. matches holds an output for each of the file's columns.
func (p *Plan) requireKnownColumn(f *file, matches []int, target Target) error {
	known := func(output int) bool { return output >= 0 && output < len(target.Fields) }
	named := slices.IndexFunc(f.columns, func(c *fileColumn) bool { return c.header != "" })
	switch {
	case len(target.Fields) == 0, slices.ContainsFunc(matches[:len(f.columns)], known):
		return nil
	case f.format == formatJSON && !f.surveyed:
		return errUnsettled // later rows may have other keys
	case named < 0 && !f.hasRows.Load():
		return nil // the file is empty
	}
	fault := &cells.Error{Place: cells.Place{File: f.Name}, Err: errors.New("the file has none of the table's columns")}
	if named >= 0 {
		first := f.columns[named].header
		hint := suggest.Hint(SnakeCase(first), column.Names(arrow.NewSchema(target.Fields, nil)))
		fault.Err = fmt.Errorf("%w; its first is %s%s", fault.Err, cells.Printable(first), hint)
	}
	return fault
}

// freeName numbers a name whose column another header of the same file has taken.
func (p *Plan) freeName(name string) string {
	free := name
	for n := 2; ; n++ {
		if _, taken := p.names[directoryKey{sameButCase, free}]; !taken {
			return free
		}
		free = fmt.Sprintf("%s_%d", name, n)
	}
}

func (p *Plan) unknownColumn(f *file, c *fileColumn, name string) error {
	hint := suggest.Hint(name, p.outputNames())
	if hint == "" {
		hint = ";"
	}
	return &cells.Error{Place: f.place(c), Err: fmt.Errorf("the table has no column %s%s --add-columns adds it", name, hint)}
}

func (p *Plan) outputNames() []string {
	names := make([]string, len(p.outputs))
	for i, out := range p.outputs {
		names[i] = out.name
	}
	return names
}

func (p *Plan) find(name string) (*output, error) {
	index, ok := p.names.find(name)
	if !ok {
		return nil, fmt.Errorf("the input has no column %s%s", cells.Printable(name), suggest.Hint(SnakeCase(name), p.outputNames()))
	}
	return p.outputs[index], nil
}

// Column returns the name that a column has in the table, given any header that matches it.
func (p *Plan) Column(name string) (string, error) {
	out, err := p.find(name)
	if err != nil {
		return "", err
	}
	return out.name, nil
}

// Schema returns the columns that the files have, under the table's names and in its types.
func (p *Plan) Schema() *arrow.Schema { return p.schema }

func (p *Plan) applyTypes() error {
	for _, choice := range p.types {
		out, err := p.find(choice.column)
		if err != nil {
			return fmt.Errorf("--type: %w", err)
		}
		if out.fixed && !out.t.Equal(choice.t) {
			return fmt.Errorf("--type: the column %s is %s already", out.name, out.t)
		}
		out.t, out.fixed = choice.t, true
	}
	return nil
}

func (p *Plan) requireKeys(keys []string) error {
	for _, fp := range p.files {
		if len(fp.feeds) == 0 {
			continue
		}
		for _, key := range keys {
			out, err := p.find(key)
			if err != nil {
				return fmt.Errorf("partition key: %w", err)
			}
			if !slices.ContainsFunc(fp.feeds, func(f *feed) bool { return f.output == out }) {
				place := cells.Place{File: fp.Name, Line: fp.feeds[0].line}
				return &cells.Error{Place: place, Err: fmt.Errorf("there is no column %s, which the table is partitioned by", out.name)}
			}
		}
	}
	return nil
}

// Notes tells what the user might not expect: lines that were left out, and columns that became text.
func (p *Plan) Notes() []string {
	const most = 10
	notes := p.inputNotes()
	for _, out := range p.outputs {
		if remark := out.remark(); remark != "" {
			notes = append(notes, remark)
		}
	}
	if len(notes) > most {
		notes = append(notes[:most], fmt.Sprintf("and %d more such notes", len(notes)-most))
	}
	return notes
}
