package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/skeplake/skep/cmd/skep/internal/render"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/memory"
)

// memoryOverhead covers the runtime, the stores' clients and the table's log, which no budget counts.
const memoryOverhead = 48 << 20

// limitMemory has the garbage collector keep the process near a budget, with an eighth more for garbage.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		memory.LimitProcess(budget + budget/8 + memoryOverhead)
	}
}

// delayCollection lets the heap reach 48 MiB, in place of 4, before the first garbage collection.
// The libraries' tables take half of those 4, so even a small command would have several collections.
func delayCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(1200)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// parseMemory reads the value of --memory.
func parseMemory(text string) (int64, error) {
	size, err := types.ParseSize(text)
	if err != nil {
		return 0, fmt.Errorf("--memory: %w", err)
	}
	if size < 1e6 { // most likely, the unit is missing
		return 0, fmt.Errorf("--memory %s is %s; give a size of 1MB or more, such as 256MiB", text, render.Count(size, "byte"))
	}
	return size, nil
}
