package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
)

// defaultIndexedColumns is how many leading columns Delta readers expect bounds for.
const defaultIndexedColumns = 32

// statsColumn is a leaf that the log can describe: a flat column, or a flat field that lies only in structs.
// The statistics of a struct are an object, with a member for each of its fields.
type statsColumn struct {
	leaf             int      // among the [types.Leaves] of the data columns
	path             []string // of stored names
	quoted           [][]byte // each of those as JSON, with the colon
	typ              Type
	bounded, counted bool // whether the log gets its bounds, and its count of NULLs
	wasFloat         bool // it has been widened from a FLOAT
}

// statsColumns lists those of some data columns, in a table that has the given properties.
func statsColumns(columns []Field, properties map[string]string) (described []statsColumn) {
	list, listed := properties[propertyStatsColumns]
	names := splitNames(strings.ToLower(list))
	indexed, err := strconv.Atoi(properties[propertyIndexedColumns])
	limited := listed || err == nil
	if err != nil {
		indexed = defaultIndexedColumns
	}
	clustered := clusteringPaths(properties[settingClustering])
	for i, leaf := range types.Leaves(columns) {
		if leaf.MaxRepetition > 0 {
			continue
		}
		// Delta counts a struct's fields as columns. A flat column keeps its own number, for readers that do not.
		number := len(described)
		if len(leaf.Path) == 1 {
			number = leaf.Column
		}
		chosen := number < indexed || indexed < 0
		if listed {
			path := strings.ToLower(strings.Join(leaf.Names, ".")) + "."
			chosen = slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(path, name+".") })
		}
		chosen = chosen || slices.ContainsFunc(clustered, func(path []string) bool { return samePath(path, leaf.Path) })
		col := statsColumn{leaf: i, path: leaf.Path, typ: leaf.Type, counted: chosen || !limited && len(leaf.Path) == 1}
		col.bounded = chosen && leaf.Type.Kind != types.Boolean && leaf.Type.Kind != types.Binary && leaf.Type.Kind != types.Null
		col.wasFloat = leaf.Type.Kind == types.Double && wasFloat(leaf.Field)
		for _, name := range leaf.Path {
			col.quoted = append(col.quoted, append(column.AppendJSONString(nil, name), ':'))
		}
		described = append(described, col)
	}
	return described
}

// statsIndex finds the numbers of columns in an object of statistics.
type statsIndex struct {
	number  int
	members map[string]*statsIndex // nil for a leaf
}

// newStatsIndex numbers some columns from 0.
func newStatsIndex(columns []statsColumn) *statsIndex {
	root := &statsIndex{members: map[string]*statsIndex{}}
	for i, col := range columns {
		at := root
		for _, name := range col.path {
			if at.members == nil {
				at.members = map[string]*statsIndex{}
			}
			if at.members[name] == nil {
				at.members[name] = &statsIndex{}
			}
			at = at.members[name]
		}
		at.number = i
	}
	return root
}

// collect puts each column's value in an object into values, by its number.
func (x *statsIndex) collect(object gjson.Result, values []gjson.Result) {
	if x.members == nil {
		values[x.number] = object
		return
	}
	object.ForEach(func(name, value gjson.Result) bool {
		if member := x.members[name.Str]; member != nil {
			member.collect(value, values)
		}
		return true
	})
}

// newlyBounded reads the data columns that get bounds in a definition, and were in s without.
// A change of properties can do that, and so can dropping a column before them. It is nil if there are none.
func (s *Snapshot) newlyBounded(schema Schema, properties map[string]string) *StatsReader {
	unbounded := map[string]bool{}
	for _, col := range statsColumns(s.Schema.dataColumns(), s.Properties()) {
		if !col.bounded {
			unbounded[strings.Join(col.path, "\x00")] = true
		}
	}
	var added []statsColumn
	for _, col := range statsColumns(schema.dataColumns(), properties) {
		if col.bounded && unbounded[strings.Join(col.path, "\x00")] {
			added = append(added, col)
		}
	}
	if added == nil {
		return nil
	}
	return &StatsReader{columns: added, index: newStatsIndex(added)}
}

// dropPartialBounds takes the bounds out of a file's statistics if they lack any column of r that has values,
// for the reason that [StatsFormat.Text] gives. It reports whether they did.
func dropPartialBounds(file *File, r *StatsReader) bool {
	if r == nil || !gjson.Get(file.Stats, "minValues").IsObject() {
		return false
	}
	nulls := r.members(file, "nullCount")
	rows, hasRows := file.StoredRows()
	for i, least := range r.members(file, "minValues") {
		n, counted := count(nulls[i])
		if allNull := hasRows && counted && n == rows; !least.Exists() && !allNull {
			file.Stats = gjson.Get(file.Stats, "{numRecords,nullCount,tightBounds}").Raw
			return true
		}
	}
	return false
}

// CheckStatsColumns refuses a list of columns for statistics, if properties has one, that names
// anything but data columns and the fields of their structs.
func (s Schema) CheckStatsColumns(properties map[string]string) error {
	for _, name := range splitNames(properties[propertyStatsColumns]) {
		var err error
		if path := types.Find(s.Columns, name); path == nil {
			err = fmt.Errorf("the table has no column %s%s", name, suggest.Hint(name, Spec(s.Columns).Names()))
		} else if slices.Contains(s.PartitionBy.Names(), path[0].Name) {
			err = errors.New(name + " is a partition column")
		}
		if err != nil {
			return fmt.Errorf("property %s: %w", propertyStatsColumns, err)
		}
	}
	return nil
}

// EditStatsColumns gives each entry in the list of columns for statistics, if properties has one, the path of names
// that follow returns for its own. Nil takes the entry out.
func (s Schema) EditStatsColumns(properties map[string]string, follow func(path []string) []string) {
	var entries []string
	changed := false
	for _, entry := range listEntry().FindAllString(properties[propertyStatsColumns], -1) {
		path := Spec(types.Find(s.Columns, types.UnquoteName(entry))).Names()
		if edited := follow(path); !slices.Equal(edited, path) {
			changed = true
			for i, name := range edited {
				edited[i] = types.QuoteName(name)
			}
			entry = strings.Join(edited, ".")
		}
		if entry != "" {
			entries = append(entries, entry)
		}
	}
	if changed {
		properties[propertyStatsColumns] = strings.Join(entries, ",")
	}
}

// listEntry finds the column names and paths in a list. Their parts may be in backticks.
var listEntry = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?:`[^`]*`|[^,\\s])+") })

func splitNames(list string) []string {
	if list == "" {
		return nil
	}
	names := listEntry().FindAllString(list, -1)
	for i, name := range names {
		names[i] = types.UnquoteName(name)
	}
	return names
}
