package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

type columnOf[Row any] struct {
	heading string
	cell    func(*Row) string
}

type tableColumn = columnOf[result]

func caseColumns() []tableColumn {
	return []tableColumn{
		{"case", func(r *result) string { return r.Title }},
		{"partitions", func(r *result) string { return figure("%d", r.Writers[0].Partitions) }},
	}
}

func ratioColumns() []tableColumn {
	return []tableColumn{{"times as fast", func(r *result) string {
		return figure("%.1f×", math.Floor(10*r.Ratio+1e-9)/10) // rounded down, so that a near miss does not look like a hit
	}}}
}

const missed = ", **missed**"

func targetColumn() tableColumn {
	return tableColumn{"target", func(r *result) string {
		if r.Ratio > 0 && r.Ratio < r.Target {
			return figure("%g×", r.Target) + missed
		}
		return figure("%g×", r.Target)
	}}
}

// sizeTarget is the most that skep's output should be of the smallest peer's.
const sizeTarget = 1.05

func sizeRatioColumn() tableColumn {
	return tableColumn{"size ÷ smallest peer's", func(r *result) string {
		var ratio float64
		for _, m := range r.peers() {
			if m.Bytes > 0 {
				ratio = max(ratio, float64(r.Writers[0].Bytes)/float64(m.Bytes))
			}
		}
		if ratio > sizeTarget {
			return figure("%.2f", ratio) + missed
		}
		return figure("%.2f", ratio)
	}}
}

func perWriter(names []string, cell func(measurement) string) (columns []tableColumn) {
	for _, name := range names {
		columns = append(columns, tableColumn{displayName(name), func(r *result) string { return cell(r.writer(name)) }})
	}
	return columns
}

func raceColumns(names []string) []tableColumn {
	return slices.Concat(caseColumns(), perWriter(names, seconds), ratioColumns(), []tableColumn{targetColumn()})
}

func timeColumns(names []string) []tableColumn {
	distance := tableColumn{"skep ÷ floor", func(r *result) string {
		if floor := r.writer(floorName); floor.Seconds > 0 {
			return figure("%.1f", r.Writers[0].Seconds/floor.Seconds)
		}
		return ""
	}}
	return slices.Concat(raceColumns(names), perWriter([]string{floorName}, seconds), []tableColumn{distance})
}

func sizeColumns(names []string) []tableColumn {
	cost := func(m measurement) string {
		cells := []string{megabytes(m), "", peak(m)}
		if m.Files != m.Partitions {
			cells[1] = figure("%d files", m.Files)
		}
		return strings.Join(slices.DeleteFunc(cells, func(cell string) bool { return cell == "" }), ", ")
	}
	return slices.Concat(caseColumns(), perWriter(names, cost), []tableColumn{sizeRatioColumn()})
}

func wideColumns() []tableColumn {
	millis := func(m measurement) string { return figure("%.0f ms", 1000*m.Seconds) }
	other := func(r *result) string {
		for _, name := range []string{parquetGoName, unlinkName} {
			if m := r.writer(name); m.Seconds > 0 {
				return name + " " + millis(m)
			}
		}
		return ""
	}
	return slices.Concat(caseColumns()[:1], []tableColumn{{"through", func(r *result) string { return r.Door }}},
		perWriter([]string{"skep", "duckdb", "polars"}, millis), []tableColumn{{"other", other}},
		ratioColumns(), []tableColumn{targetColumn(), sizeRatioColumn()})
}

func serialColumns() []tableColumn {
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	return append(caseColumns()[:1],
		tableColumn{"serial", func(r *result) string { return percent(r.Serial.Total) }},
		tableColumn{"done alone", func(r *result) string { return percent(r.Serial.Alone) }},
		tableColumn{"serial stages", func(r *result) string { return r.Serial.largest() }})
}

func scaleColumns() []tableColumn {
	own := func(cell func(measurement) string) func(*result) string {
		return func(r *result) string { return cell(r.Writers[0]) }
	}
	return append(caseColumns(),
		tableColumn{"rows", func(r *result) string { return figure("%d", r.Rows) }},
		tableColumn{"`--memory`", func(r *result) string { return figure("%d MiB", r.MemoryMiB) }},
		tableColumn{"time", own(seconds)},
		tableColumn{"peak memory", own(peak)},
		tableColumn{"files", own(func(m measurement) string { return figure("%d", m.Files) })})
}

func startUpColumns() []tableColumn {
	times := perWriter([]string{"skep", "duckdb"}, func(m measurement) string { return figure("%.1f ms", 1000*m.Seconds) })
	times[1].heading = "Python's start and `import duckdb`"
	return slices.Concat(caseColumns()[:1], times, ratioColumns())
}

func streamColumns() []tableColumn {
	columns := append(caseColumns(),
		tableColumn{"rows a write", func(r *result) string { return figure("%d", r.WriteRows) }},
		tableColumn{"goroutines", func(r *result) string { return figure("%d", r.Goroutines) }})
	for _, name := range []string{"skep", parquetGoName} {
		columns = append(columns, tableColumn{name, func(r *result) string {
			m := r.writer(name)
			return figure("%.1f M/s, ", float64(r.Rows)/m.Seconds/1e6) + megabytes(m)
		}})
	}
	perCore := tableColumn{"by CPU time", func(r *result) string {
		if own := r.Writers[0].CPUSeconds; own > 0 {
			return figure("%.1f×", r.writer(parquetGoName).CPUSeconds/own)
		}
		return ""
	}}
	return slices.Concat(columns, ratioColumns(), []tableColumn{perCore})
}

func soakColumns() []columnOf[sample] {
	return []columnOf[sample]{
		{"commits", func(s *sample) string { return figure("%d", s.Commits) }},
		{"heap", func(s *sample) string { return figure("%.1f MiB", float64(s.HeapBytes)/(1<<20)) }},
		{"median commit", func(s *sample) string { return figure("%.1f ms", 1000*s.MedianSeconds) }},
		{"99th percentile", func(s *sample) string { return figure("%.1f ms", 1000*s.SlowSeconds) }},
		{"CPU a commit", func(s *sample) string { return figure("%.1f ms", 1000*s.CPUSeconds) }},
		{"live files", func(s *sample) string { return figure("%d", s.LiveFiles) }},
		{"files on disk", func(s *sample) string { return figure("%d", s.StoredFiles) }},
	}
}

// section is a heading and a table with a row for each result, or nothing if there is none.
func section[Row any](title string, results []Row, columns []columnOf[Row]) string {
	if len(results) == 0 {
		return ""
	}
	lines := make([]string, 2+len(results))
	for _, col := range columns {
		cells, width := []string{col.heading, ""}, utf8.RuneCountInString(col.heading)
		for i := range results {
			cells = append(cells, col.cell(&results[i]))
			width = max(width, utf8.RuneCountInString(cells[2+i]))
		}
		cells[1] = strings.Repeat("-", width)
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("| %-*s ", width, cell)
		}
	}
	return "### " + title + "\n\n" + strings.Join(lines, "|\n") + "|\n\n"
}
