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
	Writers []measurement `json:"writers,omitempty"`
	// Samples are those of a soak, which has no Writers.
	Samples []sample `json:"samples,omitempty"`
	// Serial is that of a traced load, which has none either.
	Serial *serialShare `json:"serial,omitempty"`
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

func (m *measurement) summarize(outcomes []outcome) {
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

func isPeer(name string) bool { return name != "skep" && name != floorName }

func (r *result) peers() []measurement {
	return slices.DeleteFunc(slices.Clone(r.Writers), func(m measurement) bool { return !isPeer(m.Name) })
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

// part is a stretch of the manual that a run refreshes by itself. It is Markdown that also reads well on a terminal.
type part struct{ name, text string }

// parts returns those of which a case has run.
func (r *report) parts() (parts []part) {
	add := func(results []result, tables string) {
		if len(results) > 0 {
			parts = append(parts, part{results[0].Kind.part(), r.conditions(results) + tables})
		}
	}
	races := r.of(loadFile)
	add(r.of(loadFile, atScale, startUp),
		section("Time", races, timeColumns(writers(races)))+
			section("Output size and peak memory", races, sizeColumns(writers(races)))+
			section("At scale", r.of(atScale), scaleColumns())+
			section("Small jobs", r.of(startUp), startUpColumns()))

	add(r.of(traceLoad), section("Share of a load's work", r.of(traceLoad), serialColumns()))

	upserts := r.of(upsertRows)
	add(upserts, section("Time of an upsert", upserts, raceColumns(writers(upserts)))+
		section("Size and peak memory of an upsert", upserts, sizeColumns(writers(upserts))))

	var sizes strings.Builder
	for _, scale := range []float64{smallScale, largeScale} {
		if jobs := slices.DeleteFunc(r.of(wideJob), func(res result) bool { return res.scale != scale }); len(jobs) > 0 {
			sizes.WriteString(section(figure("On %d rows", jobs[0].Rows), jobs, wideColumns()))
		}
	}
	add(r.of(wideJob), sizes.String())

	add(r.of(streamRows), section("Structs per second", r.of(streamRows), streamColumns()))

	var soaks strings.Builder
	for _, res := range r.of(soakStream) {
		soaks.WriteString(section(res.Title, res.Samples, soakColumns()))
	}
	add(r.of(soakStream), soaks.String())
	return parts
}

// conditions says how the results of one part were measured.
func (r *report) conditions(results []result) string {
	var versions []string
	ran := writers(results)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		if name == "Go" || slices.ContainsFunc(ran, func(writer string) bool { return displayName(writer) == name }) {
			versions = append(versions, name+" "+r.Versions[name])
		}
	}
	runs := fmt.Sprintf("Medians of %d runs", r.Runs)
	switch first := results[0]; first.Kind {
	case soakStream:
		runs = figure("One run on %d rows", first.Rows)
	case streamRows:
		runs += figure(" on %d rows", first.Rows)
	case wideJob: // its headings give the rows
	default:
		runs += figure(" on %d rows", r.Rows)
	}
	return fmt.Sprintf("Measured on %s: %s; %s.\n%s.\n\n", r.Date, r.Machine, strings.Join(versions, ", "), runs)
}

func (r *report) tables() string {
	var all strings.Builder
	for _, p := range r.parts() {
		all.WriteString(p.text)
	}
	return all.String()
}
