package engine

import "github.com/skeplake/skep/internal/lang/syntax"

// copiedFiles returns the table function of a query that is SELECT * FROM it, and so reads all its rows and columns.
func copiedFiles(q *syntax.Query) *syntax.TableRef {
	if q == nil || q.Limit != nil {
		return nil
	}
	s, ok := q.Body.(*syntax.Select)
	if !ok || len(s.Items) != 1 || s.Where != nil || s.Having != nil || s.Qualify != nil {
		return nil
	}
	if star, ok := s.Items[0].Expr.(*syntax.Star); !ok || star.Of != nil || star.Pattern != "" || len(star.Except) > 0 {
		return nil
	}
	if ref, ok := s.From.(*syntax.TableRef); ok && ref.Args != nil && ref.Sample == nil {
		return ref
	}
	return nil
}

// createFromFiles reads text once, as skep load does: it takes the types from a sample, and holds every row against them.
// Any failure before the last row is written may be the sample's fault. Nothing is committed by then, so the
// statement starts again with the types of all rows.
func (r *run) createFromFiles(stmt *syntax.CreateTable, ref *syntax.TableRef) error {
	r.copied = ref
	notes := r.notes
	err := r.createTable(stmt)
	files := r.files[ref]
	if err == nil || files == nil || !files.sampled {
		return err
	}
	r.notes = notes
	if err := files.survey(r.ctx); err != nil {
		return at(ref.Pos, err)
	}
	return r.createTable(stmt)
}
