package source

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/format/cells"
)

// isCompanion knows the files that lie beside data. A name such as manifest.csv is left for data.
func isCompanion(name string) bool {
	name = strings.ToLower(name)
	switch path.Ext(name) {
	case ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "._copying_", ".download", ".incomplete",
		".uploading", ".tmp", ".temp", ".swp", ".bak", ".old", ".orig", ".lock", ".ok", ".done",
		".checksum", ".crc", ".md5", ".sha1", ".sha256", ".sha512", ".sig", ".md", ".rst", ".metadata":
		return true
	}
	switch strings.TrimSuffix(name, ".txt") {
	case "readme", "license", "licence", "md5sums", "sha1sums", "sha256sums", "sha512sums", "checksums",
		"thumbs.db", "desktop.ini", "readme.html", "readme.pdf", "manifest", "manifest.json":
		return true
	}
	// Redshift appends manifest to the prefix of the parts, and Hadoop marks a folder in S3 with $folder$.
	return strings.HasSuffix(name, "manifest") || strings.HasSuffix(name, "$folder$") || strings.HasSuffix(name, "~")
}

func (in Input) base() string { return path.Base(filepath.ToSlash(in.Name)) }

// Sift leaves out of the result of [Expand] what must not be loaded, and returns a note for each sort: the companions of
// data that a folder or pattern has brought in, and the same file again. It refuses what it cannot settle.
// formatNamed says that the user vouches for the files that were named outright.
func Sift(inputs []Input, formatNamed bool) (kept []Input, notes []string, err error) {
	var companions []string
	var doubtful []Input
	kept = make([]Input, 0, len(inputs))
	for _, in := range inputs {
		name := in.base()
		switch {
		case in.IsStream() && in.FoundBy == "", !isCompanion(name) && !hidden(name):
		case in.FoundBy == "" && in.Size > 0:
			doubtful = append(doubtful, in)
		case in.FoundBy != "" && !hidden(name) && !asksForCompanions(in.FoundBy):
			companions = append(companions, in.Name)
			continue
		}
		kept = append(kept, in)
	}
	// The shell's * brings in companions too, but then the user seems to have chosen them.
	if len(doubtful) > 0 && len(doubtful) < len(kept) && !formatNamed {
		return nil, nil, fmt.Errorf("%s is named like a file that holds no rows, or is not finished; "+
			"leave it out, or add --input-format to load it with the others", cells.Printable(doubtful[0].Name))
	}
	kept, repeats, err := withoutRepeats(kept)
	if err != nil {
		return nil, nil, err
	}
	if len(companions) > 0 {
		notes = append(notes, "left out, as no data or not finished: "+cells.FirstFew(companions, 5))
	}
	if len(repeats) > 0 {
		notes = append(notes, "named twice, and loaded once: "+cells.FirstFew(repeats, 5))
	}
	return kept, notes, refuseCopies(kept)
}

// asksForCompanions knows a pattern such as *.tmp.
func asksForCompanions(location string) bool {
	last := path.Base(filepath.ToSlash(location))
	return strings.ContainsAny(last, wildcards) && isCompanion(last)
}

func withoutRepeats(inputs []Input) (kept []Input, repeats []string, err error) {
	if len(inputs) < 2 {
		return inputs, nil, nil
	}
	addresses, err := Addresses(inputs)
	if err != nil {
		return nil, nil, err
	}
	kept = make([]Input, 0, len(inputs))
	seen, links := make(map[string]int, len(inputs)), make(hardLinks, len(inputs))
	for i, in := range inputs {
		first, again := seen[addresses[i]]
		switch {
		case !again && links.repeat(&inputs[i]):
			repeats = append(repeats, in.Name)
		case !again:
			seen[addresses[i]], kept = i, append(kept, in)
		case in.hasKeysOf(inputs[first]):
			repeats = append(repeats, in.Name)
		default:
			return nil, nil, fmt.Errorf("%s is %s again, but below other key=value folders; name only one of the two",
				cells.Printable(in.Name), cells.Printable(inputs[first].Name))
		}
	}
	return kept, repeats, nil
}

func (in Input) hasKeysOf(other Input) bool {
	return slices.EqualFunc(in.Keys, other.Keys, func(a, b KeyFolder) bool { return a.Key == b.Key && a.Value == b.Value })
}

// hardLinks holds the files on disk that were seen, by their size and modification time.
type hardLinks map[[2]int64][]*Input

// repeat reports whether in is a hard link to an earlier file. Below other key=value folders it has other rows.
func (h hardLinks) repeat(in *Input) bool {
	const mostCompared = 16 // an archive may give all its files one size and time
	if in.listed.file == nil || in.Size <= 0 {
		return false
	}
	version := [2]int64{in.Size, in.listed.file.ModTime().UnixNano()}
	alike := h[version]
	if slices.ContainsFunc(alike, func(other *Input) bool { return os.SameFile(in.listed.file, other.listed.file) && in.hasKeysOf(*other) }) {
		return true
	}
	if len(alike) < mostCompared {
		h[version] = append(alike, in)
	}
	return false
}

// withoutExtension drops the extension of a name if it is one of some, in any letter case.
func withoutExtension(name string, extensions ...string) string {
	if ext := path.Ext(name); slices.Contains(extensions, strings.ToLower(ext)) {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// refuseCopies stops at two files that a folder or pattern has brought in, and that differ only in their format or compression.
func refuseCopies(inputs []Input) error {
	stems := make(map[string]string, len(inputs))
	for _, in := range inputs {
		if in.FoundBy == "" || in.Size == 0 {
			continue
		}
		stem := withoutExtension(in.Name, ".gz", ".zst", ".bz2")
		stem = withoutExtension(stem, ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather")
		if other, taken := stems[stem]; taken {
			return fmt.Errorf("%s and %s may be the same rows twice; "+
				"choose with a pattern such as '*%s', or name each file to load both",
				cells.Printable(other), cells.Printable(in.Name), cells.Printable(path.Ext(in.base())))
		}
		stems[stem] = in.Name
	}
	return nil
}
