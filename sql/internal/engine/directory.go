package engine

import (
	"fmt"
	"io"
	"strings"

	"github.com/skeplake/skep/internal/format/hivetext"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/storage/outdir"
	"github.com/skeplake/skep/sql/internal/ddl"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/writer"
)

// export is one INSERT OVERWRITE DIRECTORY, checked and planned.
type export struct {
	pos    syntax.Pos
	folder *outdir.Folder
	plan   *plan.Plan
	text   *hivetext.Encoder // nil for Parquet
	rows   int64
}

// planExports plans the clauses that planInsert has left.
func (r *run) planExports(stmt *syntax.Insert) (exports []*export, err error) {
	var reserved []outdir.Reserved
	for _, clause := range stmt.Clauses {
		if clause.Directory == nil {
			continue
		}
		if reserved == nil {
			if reserved, err = r.reservedPlaces(); err != nil {
				return nil, at(clause.Pos, err)
			}
		}
		e, err := r.planExport(clause, reserved)
		if err != nil {
			return nil, at(clause.Directory.Pos, err)
		}
		for _, other := range exports {
			if a, b := e.folder.Location(), other.folder.Location(); outdir.Within(a, b) || outdir.Within(b, a) {
				return nil, syntax.Errorf(e.pos, "the statement overwrites both %s and %s", b, a).WithCode(syntax.CodeRepeatedOutput)
			}
		}
		exports = append(exports, e)
	}
	return exports, nil
}

func (r *run) reservedPlaces() ([]outdir.Reserved, error) {
	reserved := []outdir.Reserved{{Location: r.warehouse.Location(), What: "the warehouse"}}
	adopted, err := r.warehouse.AdoptedLocations(r.ctx)
	for name, location := range adopted {
		reserved = append(reserved, outdir.Reserved{Location: location, What: "the table " + display(name), Lands: true})
	}
	return reserved, err
}

func (r *run) planExport(clause *syntax.InsertClause, reserved []outdir.Reserved) (*export, error) {
	dir := clause.Directory
	if strings.HasPrefix(dir.Path, "~") {
		return nil, syntax.Errorf(dir.Pos, "only a shell knows ~; write ${env:HOME}")
	}
	for _, name := range r.unset.Missing {
		if strings.Contains(dir.Path, "${"+name+"}") {
			return nil, syntax.Errorf(dir.Pos, "the variable %s is not set; give it a value with --hivevar or SET", name)
		}
	}
	properties, isParquet, err := ddl.Output(dir)
	if err != nil {
		return nil, err
	}
	e := &export{pos: dir.Pos}
	if e.plan, err = r.plan(clause.Query, nil); err != nil {
		return nil, err
	}
	if !isParquet {
		if e.text, err = hivetext.NewEncoder(properties, e.plan.Schema(), r.settings.Lenient); err != nil {
			return nil, err
		}
	}
	e.folder, err = outdir.Open(r.ctx, dir.Path, reserved)
	return e, err
}

// stage runs the query into the folder's new file.
func (r *run) stage(e *export) error {
	suffix, fill := ".parquet", func(w io.Writer) error { return r.writeParquet(e, w) }
	if e.text != nil {
		suffix, fill = "", func(w io.Writer) error { return r.writeText(e, w) }
	}
	if r.opts.DryRun {
		return at(e.pos, fill(io.Discard))
	}
	return at(e.pos, e.folder.Write(r.ctx, suffix, fill))
}

func (r *run) writeText(e *export, w io.Writer) error {
	rows, err := r.startPadded(e.plan)
	if err == nil {
		e.rows, err = e.text.Write(r.ctx, w, rows)
	}
	return err
}

func (r *run) writeParquet(e *export, w io.Writer) error {
	rows, err := r.start(e.plan)
	if err != nil {
		return err
	}
	defer rows.Release()
	opts := r.writeOptions()
	file, err := writer.NewStream(r.ctx, w, rows.Schema(), writer.Options{
		Memory: opts.Memory, Compression: opts.Compression, V2Encodings: opts.V2Encodings, Retains: true,
	})
	if err != nil {
		return err
	}
	defer file.Abort()
	for rows.Next() {
		e.rows += rows.Record().NumRows()
		if err := file.Write(rows.Record()); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return file.Close()
}

func (r *run) publishAll(exports []*export) error {
	for i, e := range exports {
		err := r.publish(e)
		if err != nil && i+len(r.writes) > 0 {
			err = fmt.Errorf("the statement wrote its tables and the directories before this one, and went no further: %w", err)
		}
		if err != nil {
			return at(e.pos, err)
		}
	}
	return nil
}

func (r *run) publish(e *export) error {
	output := fmt.Sprintf("%s to %s", plural(int(e.rows), "row"), e.folder.Location())
	foreign := func() string { return plural(e.folder.Foreign(), "file") + " that skep did not write" }
	if r.opts.DryRun {
		r.notes = append(r.notes, "would write "+output)
		if e.folder.Foreign() > 0 {
			r.notes = append(r.notes, fmt.Sprintf("would move %s to a hidden folder there", foreign()))
		}
		return nil
	}
	movedTo, err := e.folder.Publish(r.ctx)
	if err != nil {
		return fmt.Errorf("overwrite the directory %s: %w", e.folder.Location(), err)
	}
	r.notes = append(r.notes, "wrote "+output)
	if movedTo != "" {
		r.notes = append(r.notes, fmt.Sprintf("moved %s to %s", foreign(), movedTo))
	}
	return nil
}
