package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/table"
)

// ErrInputChanged stops an incremental load at a file that the table has in another version.
var ErrInputChanged = errors.New("the file has changed since it was loaded")

// A stamp is what a table remembers of a file. Its upper half is a hash of the file's size and time or tag. Its lower
// half is the checksum of a local file that an incremental load has read, and otherwise 0. Tables store stamps.
type stamp int64

// emptyStamp is that of every file without bytes. Such a file gave no rows, so it is new once it has some.
const emptyStamp stamp = 1 << 32

// stampOf has no checksum. The top bit stays clear, and the next is set so that no stamp is 0.
func stampOf(in source.Input) stamp {
	switch {
	case in.IsStream():
		return 0
	case in.Size == 0:
		return emptyStamp
	}
	return stamp(crc32.ChecksumIEEE([]byte(in.Version()))>>2|1<<30) << 32
}

func (s stamp) checksum() uint32 { return uint32(s) }

func (s stamp) sameVersion(other stamp) bool { return s>>32 == other>>32 }

// file is one of the inputs that a load names.
type file struct {
	source.Input
	address string
	stamp   stamp
}

// addChecksum reads the file, unless that was done before or would be a second download.
func (f *file) addChecksum(ctx context.Context) error {
	if f.stamp.checksum() != 0 || f.Size == 0 || f.Remote() {
		return nil
	}
	sum, err := f.Checksum(ctx)
	f.stamp |= stamp(sum)
	return err
}

// listFiles expands the paths, once for all attempts.
func (l *loader) listFiles(ctx context.Context) error {
	if l.named != nil {
		return nil
	}
	inputs, err := source.Expand(ctx, l.paths, l.Stdin)
	if errors.Is(err, fs.ErrNotExist) && l.Incremental {
		inputs, err = source.Expand(ctx, l.withoutIdlePatterns(ctx), l.Stdin)
	}
	if err != nil {
		return err
	}
	inputs, notes, err := source.Sift(inputs, l.Format != "")
	if err != nil {
		return err
	}
	if len(inputs) == 0 && !l.Incremental {
		return errors.New(strings.Join(append([]string{fmt.Sprintf("there is no file to load in %q", l.paths)}, notes...), "; "))
	}
	l.notes = append(l.notes, notes...)
	addresses, err := source.Addresses(inputs)
	if err != nil {
		return err
	}
	l.named = make([]*file, len(inputs))
	for i, in := range inputs {
		if in.IsStream() && l.Incremental {
			return fmt.Errorf("--incremental knows files by their paths, and %s has none; use --txn", cells.Printable(in.Name))
		}
		l.named[i] = &file{Input: in, address: addresses[i], stamp: stampOf(in)}
	}
	return nil
}

// withoutIdlePatterns leaves out the patterns that match nothing in a folder that exists, as on a night without files.
// In a bucket a folder exists only while it has files, so there it is enough that the bucket does.
func (l *loader) withoutIdlePatterns(ctx context.Context) []string {
	return slices.DeleteFunc(slices.Clone(l.paths), func(location string) bool {
		before, _, isPattern := strings.Cut(location, "*")
		folder := before[:strings.LastIndexAny(before, `/\`)+1]
		var idle bool
		if strings.Contains(location, "://") && !strings.HasPrefix(location, "file://") {
			idle = (isPattern || strings.HasSuffix(location, "/")) && source.MatchesNothing(ctx, location)
		} else {
			idle = isPattern && source.MatchesNothing(ctx, location) && (folder == "" || !source.MatchesNothing(ctx, folder))
		}
		if idle {
			l.notes = append(l.notes, fmt.Sprintf("no file matches %q", location))
		}
		return idle
	})
}

// chooseFiles settles which of the named files an attempt reads, and reports whether that has changed.
func (l *loader) chooseFiles(ctx context.Context) (changed bool, err error) {
	if err := l.listFiles(ctx); err != nil {
		return false, err
	}
	chosen := l.named
	if l.Incremental {
		if chosen, err = l.filesDue(ctx); err != nil {
			return false, err
		}
	}
	if slices.Equal(chosen, l.chosen) {
		return false, nil
	}
	l.close()
	l.chosen, l.data, l.plan = chosen, nil, nil
	return true, nil
}

// filesDue returns the files that the table does not have. A load that replaces rows needs all the files, or none.
func (l *loader) filesDue(ctx context.Context) ([]*file, error) {
	recorded := func(f *file) stamp {
		if l.snapshot == nil {
			return 0
		}
		// Compressing a file that was loaded changes it, and does not make it new.
		return stamp(cmp.Or(l.snapshot.InputStamp(f.address), l.plainStamp(f)))
	}
	due := slices.DeleteFunc(slices.Clone(l.named), func(f *file) bool { return f.stamp.sameVersion(recorded(f)) })
	if err := addChecksums(ctx, due); err != nil {
		return nil, err
	}
	due = slices.DeleteFunc(due, func(f *file) bool { // only touched, or copied again
		return f.stamp.checksum() != 0 && f.stamp.checksum() == recorded(f).checksum()
	})
	if len(due) > 0 && l.replaces() {
		return l.named, addChecksums(ctx, l.named)
	}
	changed := slices.DeleteFunc(slices.Clone(due), func(f *file) bool { return recorded(f) == 0 || recorded(f) == emptyStamp })
	if len(changed) > 0 {
		return nil, changedError(changed)
	}
	return due, nil
}

// plainStamp returns what the table has recorded of a compressed file under its plain name, or 0.
func (l *loader) plainStamp(f *file) int64 {
	switch ending := path.Ext(f.address); ending {
	case ".gz", ".zst", ".bz2":
		return l.snapshot.InputStamp(strings.TrimSuffix(f.address, ending))
	}
	return 0
}

func addChecksums(ctx context.Context, files []*file) error {
	return column.Each(ctx, len(files), runtime.GOMAXPROCS(0)+1, func(ctx context.Context, i int) error { return files[i].addChecksum(ctx) })
}

func changedError(changed []*file) error {
	var others string
	if len(changed) > 1 {
		others = fmt.Sprintf(", as have %d more", len(changed)-1)
	}
	err := fmt.Errorf("%w%s; replace its rows with --overwrite --partition KEY=VALUE or --overwrite-all, "+
		"add all its rows again by loading it without --incremental, or move it away", ErrInputChanged, others)
	return &cells.Error{Place: cells.Place{File: changed[0].Name}, Err: err}
}

// inputs returns the chosen files, to read.
func (l *loader) inputs() []source.Input {
	inputs := make([]source.Input, len(l.chosen))
	for i, f := range l.chosen {
		inputs[i] = f.Input
	}
	return inputs
}

// records returns the chosen files, for the table to remember.
func (l *loader) records() []table.Input {
	records := make([]table.Input, len(l.chosen))
	for i, f := range l.chosen {
		records[i] = table.Input{Name: f.address, Stamp: int64(f.stamp), Once: l.Incremental}
	}
	return records
}
