// Package manifest reads and writes a table's Delta Lake log.
//
// A [Log] replays entries into an immutable [Snapshot], and commits a [Change]
// made against one, moving it past other writers' commits where the conflict
// rules allow. Most programs want package table instead.
package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skeplake/skep/internal/data/column"
)

// action is one line of a log entry, or one row of a checkpoint. These structs are the one list of an action's
// fields: a checkpoint has each that has a JSON name, unless it is tagged checkpoint:"-".
type action struct {
	CommitInfo *commitInfo `json:"commitInfo,omitempty" checkpoint:"-"`
	Protocol   *protocol   `json:"protocol,omitempty"`
	Metadata   *metadata   `json:"metaData,omitempty"`
	Txn        *Txn        `json:"txn,omitempty"`
	Add        *File       `json:"add,omitempty"`
	Remove     *tombstone  `json:"remove,omitempty"`
	Domain     *domain     `json:"domainMetadata,omitempty"`
	CDC        *changeFile `json:"cdc,omitempty" checkpoint:"-"`

	// Only a V2 checkpoint has these.
	Checkpoint *checkpointMetadata `json:"checkpointMetadata,omitempty"`
	Sidecar    *sidecar            `json:"sidecar,omitempty"`
}

// commitInfo starts with the fields that tell one entry from another.
type commitInfo struct {
	TxnID     string `json:"txnId,omitempty"`
	Timestamp int64  `json:"timestamp"`
	// InCommitTimestamp is the commit's time for every engine, if the table has that feature on.
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitempty"`
	Operation         string            `json:"operation"`
	Parameters        map[string]string `json:"operationParameters"`
	Metrics           map[string]string `json:"operationMetrics,omitempty"`
	ReadVersion       *int64            `json:"readVersion,omitempty"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	EngineInfo        string            `json:"engineInfo"`
	Tags              map[string]string `json:"tags,omitempty"`
	TableID           string            `json:"skepTableId,omitempty"`
	Fragments         []string          `json:"skepFragments,omitempty"`
	Files             int               `json:"skepFiles,omitempty"`
	Actions           int               `json:"skepActions,omitempty"`
	Inputs            []string          `json:"skepInputs,omitempty"`
	Originals         []string          `json:"skepOriginals,omitempty"`
	RemovedRows       *int64            `json:"skepRemovedRows,omitempty"`
	InputCount        int               `json:"skepInputCount,omitempty"`
}

// UnmarshalJSON keeps the fields that have the usual types: Delta allows any JSON here.
func (c *commitInfo) UnmarshalJSON(data []byte) error {
	type plain commitInfo
	_ = json.Unmarshal(data, (*plain)(c))
	c.Timestamp = cmp.Or(c.InCommitTimestamp, c.Timestamp)
	return nil
}

type metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
}

type format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// clone copies m, with empty values for nil ones, which other readers refuse as null.
func (m metadata) clone() *metadata {
	m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	m.Configuration, m.Format.Options = cloneMap(m.Configuration), cloneMap(m.Format.Options)
	return &m
}

// equal compares what a change can alter.
func (m *metadata) equal(other *metadata) bool {
	return m.SchemaString == other.SchemaString && m.Description == other.Description &&
		maps.Equal(m.Configuration, other.Configuration) && sameKeys(m, other)
}

func cloneMap(m map[string]string) map[string]string {
	copied := make(map[string]string, len(m))
	maps.Copy(copied, m)
	return copied
}

// Txn records that an application's write of some version was committed.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty"`
}

// domain is a named piece of a table's state, which a feature or an application owns.
type domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// pairs is a small string map, at a fraction of a map's memory. An empty value is null.
type pairs []pair

type pair struct{ name, value string }

func (p pairs) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 64), '{')
	for i, entry := range p {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(column.AppendJSONString(text, entry.name), ':')
		if entry.value == "" {
			text = append(text, "null"...)
		} else {
			text = column.AppendJSONString(text, entry.value)
		}
	}
	return append(text, '}'), nil
}

func (p pairs) toMap() map[string]string {
	entries := make(map[string]string, len(p))
	for _, entry := range p {
		entries[entry.name] = entry.value
	}
	return entries
}

// get ignores letter case, as column names do.
func (p pairs) get(name string) string {
	for _, entry := range p {
		if strings.EqualFold(entry.name, name) {
			return entry.value
		}
	}
	return ""
}

func (p pairs) has(name string) bool {
	return slices.ContainsFunc(p, func(entry pair) bool { return strings.EqualFold(entry.name, name) })
}

// UnmarshalJSON makes no map, which for each file of a large table would be much garbage.
func (p *pairs) UnmarshalJSON(data []byte) (err error) {
	object := gjson.ParseBytes(data)
	if object.Type != gjson.Null && !object.IsObject() {
		return fmt.Errorf("%.40s is not an object", data)
	}
	if object.IsObject() {
		object.ForEach(func(name, value gjson.Result) bool {
			if value.Type != gjson.String && value.Type != gjson.Null {
				err = fmt.Errorf("the value of %q is not a string", name.Str)
			}
			*p = append(*p, pair{name.Str, value.Str})
			return err == nil
		})
	}
	return err
}
