package table

import (
	"sync"
	"time"

	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// logFiles describes new files as the log will. The statistics of thousands take a while, so all cores help.
func (l *layout) logFiles(written []writer.File) []*manifest.File {
	const filesPerTask = 256
	files := make([]*manifest.File, len(written))
	stats, now := l.statsFormat(), time.Now().UnixMilli()
	describe := func(first int) {
		for i, file := range written[first:min(first+filesPerTask, len(written))] {
			files[first+i] = manifest.NewFile(l.spec, file.Key, file.Path, file.Size, now, stats.Text(file.Rows, file.Columns))
		}
	}
	var helpers sync.WaitGroup
	for first := filesPerTask; first < len(written); first += filesPerTask {
		helpers.Go(func() { describe(first) })
	}
	describe(0)
	helpers.Wait()
	return files
}
