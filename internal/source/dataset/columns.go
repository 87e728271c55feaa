package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// addFiles gives each column of each file its output.
func (p *Plan) addFiles() error {
	twins := map[string]bool{}
	for i, f := range p.Dataset.files {
		hasTwin := slices.ContainsFunc(f.columns, func(c *fileColumn) bool { return c.hasTwin })
		if i == 0 || hasTwin || !f.hasHeadersOf(p.Dataset.files[i-1]) {
			addTwins(twins, f.columns, f.format == formatJSON)
		}
	}
	for _, f := range p.Dataset.files {
		fp := &filePlan{file: f}
		fp.feeds, fp.feedOf = p.feedsOf(fp, fp.allColumns(), twins)
		if len(p.files) > 0 && fp.repeats(p.files[len(p.files)-1]) {
			for i, earlier := range p.files[len(p.files)-1].feeds {
				fp.feeds[i].output, earlier.output.feeds = earlier.output, append(earlier.output.feeds, fp.feeds[i])
			}
		} else if err := p.connect(fp); err != nil {
			return err
		}
		p.files = append(p.files, fp)
	}
	return nil
}

// repeats reports whether a file has the very columns of another, as most of a folder's do, and so needs no matching.
func (fp *filePlan) repeats(earlier *filePlan) bool {
	return fp.format == earlier.format && len(fp.feeds) > 0 && slices.EqualFunc(fp.feeds, earlier.feeds, func(a, b *feed) bool {
		return a.header == b.header && (a.folder == nil) == (b.folder == nil) && b.output != nil
	})
}

// fieldSet is the columns of a table, or the parts of a nested one.
type fieldSet struct {
	outputs []*output       // the table's, and then new ones
	names   directory       // of outputs
	taken   map[string]bool // their names in lower case
}

func (s *fieldSet) addOutput(out *output) {
	if s.taken == nil {
		s.taken = map[string]bool{}
	}
	s.names.add(out.Name, out.SourceName)
	s.taken[strings.ToLower(out.Name)] = true
	out.index, s.outputs = len(s.outputs), append(s.outputs, out)
}

// addNew adds an output for a header, which has a name that is unique in its own file.
func (s *fieldSet) addNew(header, name string) *output {
	name = s.freeName(cmp.Or(SnakeCase(header), name), name)
	out := &output{Field: types.Field{Name: name, SourceName: cmp.Or(header, name), Nullable: true}}
	s.addOutput(out)
	return out
}

// addTwins adds, in lower case, the headers that some row has in two spellings.
func addTwins(twins map[string]bool, columns []*fileColumn, isJSON bool) {
	seen := make(map[string]bool, len(columns))
	for _, c := range columns {
		folded := strings.ToLower(c.header)
		if c.hasTwin || seen[folded] && !isJSON {
			twins[folded] = true
		}
		seen[folded] = true
	}
}

// feedsOf makes a feed of each column, and says which that is. Keys of JSON that differ in letter case share
// one, unless they are twins or the table has a column for each.
func (s *fieldSet) feedsOf(fp *filePlan, columns []*fileColumn, twins map[string]bool) (feeds []*feed, feedOf []int) {
	byFolded := map[string]int{}
	for _, c := range columns {
		folded := strings.ToLower(c.header)
		i, seen := byFolded[folded]
		if !seen || twins[folded] || c.folder != nil || s.names.knows(c.header) && s.names.knows(feeds[i].header) {
			byFolded[folded], feedOf = len(feeds), append(feedOf, len(feeds))
			feeds = append(feeds, &feed{fileColumn: c, file: fp, spelled: 1})
			continue
		}
		both := feeds[i]
		if both.spelled == 1 {
			both.fileColumn = both.copy()
		}
		both.absorb(c)
		if s.names.knows(c.header) {
			both.header = c.header
		}
		both.spelled++
		feedOf = append(feedOf, i)
	}
	return feeds, feedOf
}

func headersOf(feeds []*feed) []string {
	headers := make([]string, len(feeds))
	for i, f := range feeds {
		headers[i] = f.header
	}
	return headers
}

// connect matches a file's feeds with outputs, and adds those that are new.
func (p *Plan) connect(fp *filePlan) error {
	headers, err := p.shapedHeaders(fp)
	if err != nil {
		return &cells.Error{Place: cells.Place{File: fp.Name}, Err: err}
	}
	names := sync.OnceValue(func() []string { return uniqueNames(headers) }) // only new columns need one
	matches, doubt := p.names.match(headers)
	if doubt != nil {
		f := fp.feeds[doubt.header]
		err := fmt.Errorf("%s; say which column it is with --rename %s", doubt.reason, cells.Printable("'"+f.header+"=NAME'"))
		return &cells.Error{Place: f.place(), Err: err}
	}
	if err := p.requireKnownColumn(fp, matches); err != nil {
		return err
	}
	for i, f := range fp.feeds {
		switch {
		case f.output != nil: // excluded
		case matches[i] != unmatched:
			f.output = p.outputs[matches[i]]
		case headers[i] == "" && fp.isText() && !fp.isHeadless() && f.profile.Empty():
			continue // as a delimiter at the end of each line leaves it
		case f.folder != nil && f.folder.above && p.target.Closed:
			continue // it says where the files have landed
		case len(p.outputs) == cells.MaxColumns:
			return &cells.Error{Place: f.place(), Err: cells.ErrTooWide}
		default:
			f.output = p.addNew(headers[i], names()[i])
		}
		f.output.feeds = append(f.output.feeds, f)
	}
	return nil
}

func (fp *filePlan) isHeadless() bool { return fp.format == formatCSV && fp.csv.NoHeader }

// excludedHeader stands in for a column that is excluded. It matches none, and keeps the others in their positions.
const excludedHeader = "\x00"

// shapedHeaders returns what a file's feeds are called after --rename, and connects those that --exclude names.
func (p *Plan) shapedHeaders(fp *filePlan) ([]string, error) {
	headers := headersOf(fp.feeds)
	if err := p.rename(headers); err != nil {
		return nil, err
	}
	if err := p.exclude(fp, headers); err != nil || !fp.isHeadless() || len(p.target.Fields) == 0 {
		return headers, err
	}
	if err := p.nameByPosition(headers); err != nil {
		return nil, err
	}
	return headers, p.exclude(fp, headers)
}

// nameByPosition names the columns that have no header after the table's, in the order of its first file.
func (p *Plan) nameByPosition(headers []string) error {
	listed := namesOf(p.outputs[:len(p.target.Fields)])
	first := p.target.Order
	if first == nil {
		first = listed
	}
	named := p.filledFrom(headers, first)
	// A table that remembers no file may have been declared in the one order, or loaded in the other.
	if p.target.Fields[0].SourceName == "" && !slices.Equal(named, p.filledFrom(headers, listed)) {
		return fmt.Errorf("with no header, the columns could be %s or %s; name them, as in --rename column_1=%s",
			strings.Join(first, ","), strings.Join(listed, ","), first[0])
	}
	copy(headers, named)
	return nil
}

// filledFrom returns headers with the empty ones named from order, but for the columns that come from elsewhere.
func (p *Plan) filledFrom(headers, order []string) []string {
	without := func(names []string) {
		taken := map[string]bool{}
		for _, name := range names {
			if out, err := p.find(name); err == nil {
				taken[out.Name] = true
			}
		}
		order = slices.DeleteFunc(slices.Clone(order), func(name string) bool { return taken[name] })
	}
	named := slices.DeleteFunc(slices.Clone(headers), func(header string) bool { return header == "" })
	without(named)
	if unnamed := len(headers) - len(named); unnamed < len(order) {
		without(slices.Concat(p.target.Supplied, p.shape.onlyComputed()))
	}
	filled := slices.Clone(headers)
	for i := range filled {
		if filled[i] == "" && len(order) > 0 {
			filled[i], order = order[0], order[1:]
		}
	}
	return filled
}

// requireKnownColumn refuses a file that has none of the table's columns, such as a server's error
// message saved in place of the data. matches holds an output for each of the file's feeds.
func (p *Plan) requireKnownColumn(fp *filePlan, matches []int) error {
	for i, f := range fp.feeds {
		if f.folder == nil && (f.output != nil || matches[i] != unmatched && matches[i] < len(p.target.Fields)) {
			return nil
		}
	}
	named := slices.IndexFunc(fp.columns, func(c *fileColumn) bool { return c.header != "" })
	switch {
	case len(p.target.Fields) == 0:
		return nil
	case fp.format == formatJSON && !fp.surveyed:
		return errUnsettled // later rows may have other keys
	case named < 0 && !fp.hasRows.Load():
		return nil // the file is empty
	}
	fault := &cells.Error{Place: cells.Place{File: fp.Name}, Err: errors.New("the file has none of the table's columns")}
	if named >= 0 {
		first := fp.columns[named].header
		hint := suggest.Hint(SnakeCase(first), namesOf(p.outputs[:len(p.target.Fields)]))
		fault.Err = fmt.Errorf("%w; its first is %s%s", fault.Err, cells.Printable(first), hint)
	}
	return fault
}

// freeName returns wanted or, if a column has that name, base with the first number that none has.
func (s *fieldSet) freeName(base, wanted string) string {
	for n := 2; s.taken[wanted]; n++ {
		wanted = fmt.Sprintf("%s_%d", base, n)
	}
	return wanted
}
