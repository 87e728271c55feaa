package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type report struct {
	Date     string            `json:"date"`
	Machine  string            `json:"machine"`
	Versions map[string]string `json:"versions"`
	Rows     int               `json:"rows"`
	Runs     int               `json:"runs"`
	Results  []result          `json:"results"`
}

type result struct {
	benchCase
	Rows int `json:"rows,omitempty"`
	// Ratio is the fastest peer's time over skep's, or 0 if no peer ran.
	Ratio float64 `json:"ratio,omitempty"`
	// Writers starts with skep.
	Writers []measurement `json:"writers"`
}

type measurement struct {
	Name       string    `json:"name"`
	Seconds    float64   `json:"seconds"` // the median
	Runs       []float64 `json:"runs"`
	CPUSeconds float64   `json:"cpu_seconds,omitempty"`    // the median, of the whole process
	PeakBytes  int64     `json:"peak_rss_bytes,omitempty"` // the highest
	Files      int       `json:"files,omitempty"`
	Partitions int       `json:"partitions,omitempty"`
	Bytes      int64     `json:"bytes,omitempty"`
}

func (m *measurement) summarize(name string, outcomes []outcome) {
	m.Name = name
	m.Seconds = median(outcomes, func(o outcome) float64 { return o.seconds })
	m.CPUSeconds = median(outcomes, func(o outcome) float64 { return o.cpuSeconds })
	for _, o := range outcomes {
		m.Runs, m.PeakBytes = append(m.Runs, o.seconds), max(m.PeakBytes, o.peakBytes)
	}
}

// writer returns the zero measurement for one that did not run.
func (r *result) writer(name string) measurement {
	if i := slices.IndexFunc(r.Writers, func(m measurement) bool { return m.Name == name }); i >= 0 {
		return r.Writers[i]
	}
	return measurement{}
}

func (r *result) peers() []measurement {
	return slices.DeleteFunc(slices.Clone(r.Writers[1:]), func(m measurement) bool { return m.Name == floorName })
}

func (r *result) compare() {
	if peers := r.peers(); len(peers) > 0 {
		fastest := slices.MinFunc(peers, func(a, b measurement) int { return cmp.Compare(a.Seconds, b.Seconds) })
		r.Ratio = fastest.Seconds / r.Writers[0].Seconds
	}
}

func displayName(writer string) string {
	return cmp.Or(map[string]string{"duckdb": "DuckDB", "polars": "Polars"}[writer], writer)
}

// figure formats a number with thousands separators. Zero stands for "not measured".
func figure[T int | float64](format string, v T) string {
	if v == 0 {
		return ""
	}
	return message.NewPrinter(language.English).Sprintf(format, v)
}

func seconds(m measurement) string   { return figure("%.2f s", m.Seconds) }
func megabytes(m measurement) string { return figure("%.0f MB", float64(m.Bytes)/1e6) }
func peak(m measurement) string      { return figure("%.0f MiB", float64(m.PeakBytes)/(1<<20)) }

func (r *report) of(kinds ...kind) []result {
	return slices.DeleteFunc(slices.Clone(r.Results), func(res result) bool { return !slices.Contains(kinds, res.Kind) })
}

// writers lists skep and the peers that ran in any of the results.
func writers(results []result) []string {
	names := []string{"skep"}
	for _, res := range results {
		for _, m := range res.peers() {
			if !slices.Contains(names, m.Name) {
				names = append(names, m.Name)
			}
		}
	}
	return names
}

// tables returns Markdown that also reads well on a terminal.
func (r *report) tables() string {
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, name+" "+r.Versions[name])
	}
	races := r.of(loadFile, insertQuery, upsertRows, loadToS3)
	return fmt.Sprintf("Measured on %s: %s; %s.\nMedians of %d runs on %s rows.\n\n",
		r.Date, r.Machine, strings.Join(versions, ", "), r.Runs, figure("%d", r.Rows)) +
		section("Time", races, timeColumns(writers(races))) +
		section("Output size and peak memory", races, sizeColumns(writers(races))) +
		section("At scale", r.of(atScale), scaleColumns()) +
		section("Small jobs", r.of(startUp), startUpColumns())
}
