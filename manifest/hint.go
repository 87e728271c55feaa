package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/skeplake/skep/blobstore"
)

const lastCheckpointKey = Dir + "/_last_checkpoint"

// lastCheckpoint is the content of the hint file.
type lastCheckpoint struct {
	Version int64             `json:"version"`
	Size    int               `json:"size"`
	Tags    map[string]string `json:"tags,omitempty"`
	// V2 describes a checkpoint that has a UUID in its name.
	V2 *struct {
		Path  string `json:"path"`
		Bytes int    `json:"sizeInBytes"`
	} `json:"v2Checkpoint,omitempty"`
}

// plainHint names a checkpoint, and has no summary.
func plainHint(version int64, file checkpointFile) []byte {
	hint, _ := json.Marshal(lastCheckpoint{Version: version, Size: file.Rows}) // integers always encode
	return hint
}

// earlyHint is the key under which a context has the hint of the log at a location, in a channel that gives it once.
type earlyHint struct{ location string }

type reply struct {
	data []byte
	err  error
}

// ReadAhead starts on the first read that opening the log in store takes, while the caller finds out whether
// that is the log to open. Under the context that it returns, the log uses the answer. A stale hint does no harm.
func ReadAhead(ctx context.Context, store blobstore.Store) context.Context {
	hint := make(chan reply, 1)
	go func() {
		data, err := store.Get(ctx, lastCheckpointKey)
		hint <- reply{data, err}
		close(hint)
	}()
	return context.WithValue(ctx, earlyHint{store.Location()}, hint)
}

func (l *Log) getHint(ctx context.Context) ([]byte, error) {
	if early, ok := ctx.Value(earlyHint{l.store.Location()}).(chan reply); ok {
		if first, ok := <-early; ok {
			return first.data, first.err
		}
	}
	return l.store.Get(ctx, lastCheckpointKey)
}

// readHint returns what it can of _last_checkpoint, which may be absent or damaged.
func (l *Log) readHint(ctx context.Context) (last lastCheckpoint, err error) {
	data, err := l.getHint(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return last, err
	}
	_ = json.Unmarshal(data, &last)
	last.Version = max(last.Version, 0)
	return last, nil
}

// hint is the version that _last_checkpoint names, or 0.
func (l *Log) hint(ctx context.Context) (int64, error) {
	last, err := l.readHint(ctx)
	return last.Version, err
}
