package dataset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/memory"
)

// TooManyRejectsError says that more rows are bad than [Options.MaxErrors] allows.
type TooManyRejectsError struct {
	Limit int64
	Last  *cells.Error // the fault that went over the limit
}

func (e *TooManyRejectsError) Error() string {
	return fmt.Sprintf("%v; with this row more are bad than --max-errors %d allows", e.Last, e.Limit)
}

// rejects gathers the rows that are set aside, as JSON Lines in the order of the input.
type rejects struct {
	limit int64
	begun int // tasks

	mu       sync.Mutex
	finished map[int]*rejectedRows // of tasks that are ahead of their turn
	turn     int
	count    int64
	lines    *memory.TempFile // nil until there is one
}

// rejectedRows are those of one task.
type rejectedRows struct {
	*rejects
	task int
	rows []rejectedRow
	size int64 // about what they take in memory
}

type rejectedRow struct {
	fault *cells.Error
	line  []byte
}

// begin is called in the order of the tasks. It returns nil if no rows are set aside.
func (r *rejects) begin() *rejectedRows {
	if r == nil {
		return nil
	}
	r.begun++
	return &rejectedRows{rejects: r, task: r.begun - 1}
}

// add sets a row aside: its bytes, or its values by name.
func (r *rejectedRows) add(row any, fault *cells.Error) error {
	record := struct {
		File   string `json:"file"`
		Line   int64  `json:"line"`
		Column string `json:"column"`
		Cause  string `json:"cause"`
		Row    any    `json:"row"`
		Bytes  []byte `json:"row_base64,omitempty"` // if JSON cannot hold the text as it is
	}{File: fault.File, Line: lineOf(fault), Column: fault.Column, Cause: fault.Err.Error(), Row: row}
	if text, ok := row.([]byte); ok {
		record.Row = string(text)
		if !utf8.Valid(text) {
			record.Bytes = text
		}
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(record)
	r.rows = append(r.rows, rejectedRow{fault, line.Bytes()})
	r.size += 2 * int64(line.Cap()) // with the fault, which has much of the same text
	return err
}

// lineOf returns the number of the row if the file has no lines.
func lineOf(fault *cells.Error) int64 { return cmp.Or(fault.Line, fault.Row) }

func (r *rejectedRows) sort() {
	slices.SortStableFunc(r.rows, func(a, b rejectedRow) int { return cmp.Compare(lineOf(a.fault), lineOf(b.fault)) })
}

// passOn is for a task that goes on with later rows. It passes on those so far if it is the task's turn,
// and otherwise returns how much memory they take.
func (r *rejectedRows) passOn() (held int64, err error) {
	if r == nil {
		return 0, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.turn == r.task {
		r.sort()
		err = r.keep(r.rows)
		r.rows, r.size = nil, 0
	}
	return r.size, err
}

// end passes a task's rows on, with those of later tasks that were waiting for it.
func (r *rejectedRows) end() error {
	if r == nil {
		return nil
	}
	r.sort()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished == nil {
		r.finished = map[int]*rejectedRows{}
	}
	for r.finished[r.task] = r; r.finished[r.turn] != nil; r.turn++ {
		rows := r.finished[r.turn].rows
		delete(r.finished, r.turn)
		if err := r.keep(rows); err != nil {
			return err
		}
	}
	return nil
}

func (r *rejects) keep(rows []rejectedRow) (err error) {
	if len(rows) == 0 {
		return nil
	}
	if r.lines == nil {
		if r.lines, err = memory.NewTempFile(""); err != nil {
			return err
		}
	}
	var text []byte
	var tooMany error
	for _, row := range rows {
		text = append(text, row.line...)
		r.count++
		if r.count > r.limit {
			tooMany = &TooManyRejectsError{Limit: r.limit, Last: row.fault}
			break
		}
	}
	_, err = r.lines.Write(text)
	return cmp.Or(err, tooMany)
}

func (r *rejects) close() {
	if r.lines != nil {
		r.lines.Close()
	}
}

// Rejected returns how many rows were set aside, and their lines of JSON. Call it once the stream has ended.
func (p *Plan) Rejected() (int64, io.Reader) {
	if p.rejects == nil || p.rejects.lines == nil {
		return 0, bytes.NewReader(nil)
	}
	return p.rejects.count, io.NewSectionReader(p.rejects.lines, 0, math.MaxInt64)
}
