// Package zone finds time zones by name, and turns the times on their clocks into instants.
package zone

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/skeplake/skep/internal/data/types"
)

var loaded sync.Map // of *time.Location, by name

// Named finds a zone of the IANA database, such as Europe/Paris.
func Named(name string) (*time.Location, bool) {
	if zone, ok := loaded.Load(name); ok {
		return zone.(*time.Location), true
	}
	// The machine's own zone would make results differ between machines.
	if name == "" || name == "Local" || name[0] < 'A' || name[0] > 'Z' {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, false
	}
	loaded.Store(strings.Clone(name), zone)
	return zone, true
}

// ToUTC returns the instant at which clocks in zone show wall, both in microseconds since 1970.
// As in Hive, a time that occurs twice is the later, and one that is skipped keeps the old offset.
func ToUTC(wall int64, zone *time.Location) int64 {
	after := Offset(wall+types.MicrosPerDay, zone)
	if Offset(wall-after, zone) == after {
		return wall - after
	}
	return wall - Offset(wall-types.MicrosPerDay, zone)
}

// Offset returns how many microseconds zone is east of UTC at an instant.
func Offset(instant int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * types.MicrosPerSecond
}
