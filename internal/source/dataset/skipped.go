package dataset

import (
	"fmt"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// skippedRows adds up what the parser leaves out of the chunks of a file, which are parsed in parallel.
type skippedRows struct {
	mu sync.Mutex
	cells.Skipped
}

func (s *skippedRows) add(chunk *cells.Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Empty.Merge(chunk.Skipped.Empty)
	s.Headers.Merge(chunk.Skipped.Headers)
	s.Summaries.Merge(chunk.Skipped.Summaries)
}

// skippedLines is whole as soon as the file is surveyed, and otherwise once it has been streamed.
func (fp *filePlan) skippedLines() cells.Skipped {
	if fp.surveyed {
		return fp.skipped.Skipped
	}
	return fp.streamSkipped.Skipped
}

// inputNotes tells of the files, and of their lines that were not loaded. There is one note for
// each kind of line, however many files have such lines.
func (p *Plan) inputNotes() []string {
	var notes []string
	if note, ok := p.folderNote(); ok {
		notes = append(notes, note)
	}
	for _, fp := range p.files {
		if fp.note != "" {
			notes = append(notes, fp.note)
		}
	}
	count := func(format string, of func(*filePlan) cells.Tally) {
		var first cells.Place
		var files, lines int64
		for _, fp := range p.files {
			if tally := of(fp); tally.Count > 0 {
				if files == 0 {
					first = cells.Place{File: fp.Name, Line: tally.FirstLine}
				}
				files, lines = files+1, lines+tally.Count
			}
		}
		switch {
		case files == 1, files > 1 && files == lines && first.Line == 0:
			notes = append(notes, fmt.Sprintf("%s: "+format, first, fmt.Sprint(lines)))
		case files > 1:
			notes = append(notes, fmt.Sprintf("%s: "+format, first, fmt.Sprintf("%d, in %d files", lines, files)))
		}
	}
	count("it has no header, and takes that of an earlier part; such parts: %s", func(fp *filePlan) cells.Tally {
		if fp.continues == nil {
			return cells.Tally{}
		}
		return cells.Tally{Count: 1}
	})
	count("the header is here; lines above it skipped: %s", func(fp *filePlan) cells.Tally { return fp.text.titles })
	count("repeats of the header skipped: %s", func(fp *filePlan) cells.Tally { return fp.skippedLines().Headers })
	count("summary rows skipped: %s", func(fp *filePlan) cells.Tally { return fp.skippedLines().Summaries })
	count("empty rows skipped: %s; --keep-empty-rows loads them as NULLs",
		func(fp *filePlan) cells.Tally { return fp.skippedLines().Empty })
	return notes
}
