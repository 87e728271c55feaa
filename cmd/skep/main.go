// Command skep loads files into partitioned Delta tables and runs HiveQL on them.
package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/skeplake/skep/blobstore"
	_ "github.com/skeplake/skep/blobstore/azure"
	_ "github.com/skeplake/skep/blobstore/gcs"
	_ "github.com/skeplake/skep/blobstore/s3"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/waiting"
)

func main() {
	delayCollection()
	os.Exit(run(os.Args[1:]))
}

// run returns the exit status: 0, 1 or 75 after an error, or 128 plus the number of the signal that ended the work.
func run(args []string) int {
	blobstore.Register("mem", refuseMem)
	a := &app{}
	ctx, stop := a.watchSignals(context.Background())
	defer stop()
	stopped := limitStopping(ctx)
	defer stopped()
	a.stdout = cancellable(ctx, os.Stdout)
	a.console = sync.OnceValue(func() *console { return a.newConsole(ctx) })
	ctx = waiting.WithListener(ctx, func(store, reason string) { a.console().noteWait(store, reason) })

	memory.ClearAbandoned()
	root := a.rootCommand()
	root.SetArgs(arrange(root, args))
	err := root.ExecuteContext(ctx)
	if a.format.IsBinary() {
		err = a.console().endExport(err)
	}
	err = errors.Join(err, a.profiles.stop())
	if err == nil {
		return 0
	}
	if isClosedPipe(err) {
		return signalStatus(syscall.SIGPIPE)
	}
	if isA[misuse](err) {
		a.findFormat(args)
	}
	return a.console().end(ctx, err)
}

// refuseMem takes the place of the library's mem:// stores, where a write would report success and then be lost.
func refuseMem(context.Context, string) (blobstore.Store, error) {
	return nil, errors.New("a store in memory would vanish when the command ends; use a path, s3://, gs:// or az://")
}
