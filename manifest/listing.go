package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/roundtrip"
)

// versionDigits is the length of the number that starts the name of a log file.
const versionDigits = 20

// checkpoint is a complete set of checkpoint files.
type checkpoint struct {
	version int64
	parts   []blobstore.Info // without sidecars
	hasUUID bool
}

// file describes a checkpoint of so many rows, if it has the classic name.
func (c checkpoint) file(rows int) checkpointFile {
	if c.parts[0].Key != checkpointKey(c.version) {
		return checkpointFile{}
	}
	return checkpointFile{Bytes: c.parts[0].Size, Rows: rows}
}

// listing is the log's files from some version on. One taken beside a writer may
// miss an entry and show a later one, so only a failed read proves a gap.
type listing struct {
	versions    []int64      // of entries, ascending
	checkpoints []checkpoint // newest first
	firstTag    string       // the store's tag for the entry that the listing starts from, if it was listed
}

var logName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet|checkpoint\.([-0-9a-fA-F]{36})\.(?:json|parquet))$`)
})

// lister finds the log's files from a version on.
type lister func(ctx context.Context, from int64) (listing, error)

func (l *Log) list(ctx context.Context, from int64) (listing, error) {
	type set struct{ version, parts int64 }
	var found listing
	var turnAsked bool
	sets := map[set][]blobstore.Info{}
	opts := blobstore.ListOptions{Shallow: true, After: fmt.Sprintf("%s/%020d", Dir, from)}
	for info, err := range l.store.List(ctx, Dir, opts) {
		if err != nil {
			return listing{}, err
		}
		name := path.Base(info.Key)
		digits := name[:min(len(name), versionDigits)]
		number, err := strconv.ParseUint(digits, 10, 62)
		match := logName().FindStringSubmatch(name[len(digits):])
		switch version := int64(number); {
		case info.Key == turnKey:
			turnAsked = true
		case err != nil || match == nil || info.IsDir:
		case match[1] != "":
			found.versions = append(found.versions, version)
			if version == from {
				found.firstTag = info.Tag
			}
		case match[3] != "":
			found.checkpoints = append(found.checkpoints, checkpoint{version, []blobstore.Info{info}, true})
		default:
			parts, _ := strconv.ParseInt(match[2], 10, 64) // 0 for the single form
			sets[set{version, parts}] = append(sets[set{version, parts}], info)
		}
	}
	l.turnAsked.Store(turnAsked)
	for id, parts := range sets {
		if int64(len(parts)) == max(id.parts, 1) {
			slices.SortFunc(parts, func(a, b blobstore.Info) int { return cmp.Compare(a.Key, b.Key) })
			found.checkpoints = append(found.checkpoints, checkpoint{id.version, parts, false})
		}
	}
	slices.Sort(found.versions)
	slices.SortFunc(found.checkpoints, func(a, b checkpoint) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(b.parts[0].Key, a.parts[0].Key))
	})
	return found, nil
}

// listToEnd is list for a caller that needs the newest version. A store's listings may lag behind its reads,
// so it also asks by name for the entries that follow the listed ones.
func (l *Log) listToEnd(ctx context.Context, from int64) (found listing, err error) {
	likelyNext := from + min(from, 1) // a look from 0 is often for a log that is not there
	var likelyErr error
	err = roundtrip.Together(l.store, func() (err error) {
		found, err = l.list(ctx, from)
		return err
	}, func() error {
		_, likelyErr = l.store.Stat(ctx, entryKey(likelyNext))
		return nil
	})
	next := from
	if len(found.versions) > 0 {
		next = found.versions[len(found.versions)-1] + 1
	}
	for ; err == nil; next++ {
		if next == likelyNext {
			err = likelyErr
		} else {
			_, err = l.store.Stat(ctx, entryKey(next))
		}
		if err == nil {
			found.versions = append(found.versions, next)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	return listing{}, err
}

// listKept lists the whole log, but for what lies before the point up to which it has expired.
// A power cut may bring such files back, and a slow writer may be killed before it takes one back.
func (l *Log) listKept(ctx context.Context, head *Snapshot) (listing, error) {
	found, err := l.listToEnd(ctx, 0)
	if _, expires, _ := head.logRetention(); !expires || err != nil {
		return found, err
	}
	for _, run := range slices.Backward(found.runs()) {
		first := run[0]
		if first == 0 || !found.hasCheckpoint(first) {
			continue
		}
		_, err := l.store.Stat(ctx, entryKey(first-1))
		if errors.Is(err, fs.ErrNotExist) {
			found.versions = found.after(first - 1)
			found.checkpoints = slices.DeleteFunc(found.checkpoints, func(c checkpoint) bool { return c.version < first-1 })
			break
		}
		if err != nil {
			return listing{}, err
		}
	}
	return found, nil
}

func (f listing) hasCheckpoint(version int64) bool {
	return slices.ContainsFunc(f.checkpoints, func(c checkpoint) bool { return c.version == version })
}

// startsAs reports whether two listings have the same oldest entry and checkpoint.
func (f listing) startsAs(other listing) bool {
	firstEntry := func(of listing) []int64 { return of.versions[:min(len(of.versions), 1)] }
	return f.oldest() == other.oldest() && slices.Equal(firstEntry(f), firstEntry(other))
}

// oldest is the first version that can be replayed.
func (f listing) oldest() int64 {
	if slices.Contains(f.versions, 0) || len(f.checkpoints) == 0 {
		return 0
	}
	return f.checkpoints[len(f.checkpoints)-1].version
}

// head is the newest version, or -1.
func (f listing) head() int64 {
	head := int64(-1)
	if len(f.versions) > 0 {
		head = f.versions[len(f.versions)-1]
	}
	if len(f.checkpoints) > 0 {
		head = max(head, f.checkpoints[0].version)
	}
	return head
}

// after returns the versions of the entries that follow version.
func (f listing) after(version int64) []int64 {
	i, _ := slices.BinarySearch(f.versions, version+1)
	return f.versions[i:]
}

// Exists reports whether the store holds a log, readable or not.
func (l *Log) Exists(ctx context.Context) (bool, error) {
	head, err := l.head(ctx)
	return head >= 0, err
}

// IsAbsent is the opposite of [Log.Exists], for a caller that expects no log. It finds none in one round trip,
// but lists the whole of one that is there.
func (l *Log) IsAbsent(ctx context.Context) (bool, error) {
	var hint int64
	var found listing
	err := roundtrip.Together(l.store, func() (err error) {
		hint, err = l.hint(ctx)
		return err
	}, func() (err error) {
		found, err = l.listToEnd(ctx, 0)
		return err
	})
	exists := found.head() >= 0
	if err == nil && !exists && hint > 0 { // the listing may lag
		exists, err = l.Exists(ctx)
	}
	return !exists && err == nil, err
}

// head is the newest version, or -1.
func (l *Log) head(ctx context.Context) (int64, error) {
	hint, err := l.readHint(ctx)
	if err != nil {
		return -1, err
	}
	from := hint.Version
	if s := hint.summary(); s != nil {
		from = s.Version
	}
	found, err := l.probeOr(l.listToEnd)(ctx, from)
	if err == nil && found.head() < 0 && from > 0 {
		found, err = l.listToEnd(ctx, 0)
	}
	return found.head(), err
}

// runs returns the first and last version of each stretch of consecutive entries.
func (f listing) runs() [][2]int64 {
	var runs [][2]int64
	for i, version := range f.versions {
		if i == 0 || version != f.versions[i-1]+1 {
			runs = append(runs, [2]int64{version, version})
		}
		runs[len(runs)-1][1] = version
	}
	return runs
}
