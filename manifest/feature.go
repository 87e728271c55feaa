package manifest

import (
	"errors"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/types"
)

// feature is something that a table may ask of the programs that use it.
type feature struct {
	name string
	// readerVersion and writerVersion are the lowest protocol versions that have the feature.
	// Readers need not know a feature whose readerVersion is 0.
	readerVersion, writerVersion int32
	// read and write say whether skep can do that to a table with the feature.
	read, write bool
	// needed, if not nil, reports whether a table that skep defines must ask for the feature.
	needed func(*metadata, Schema) bool
	// checkAdd and checkRemove, if not nil, may refuse a commit that adds or removes rows.
	checkAdd, checkRemove func(*Snapshot) error
}

// From these versions on, a protocol lists its features by name.
const (
	listingReader = 3
	listingWriter = 7
)

// features has those that skep supports, and those that a protocol version implies. Any other is refused by name.
var features = []feature{
	{name: "appendOnly", writerVersion: 2, write: true, needed: isAppendOnly, checkRemove: checkAppendOnly},
	{name: "invariants", writerVersion: 2, write: true, checkAdd: checkInvariants},
	{name: "checkConstraints", writerVersion: 3},
	{name: "changeDataFeed", writerVersion: 4},
	{name: "generatedColumns", writerVersion: 4},
	{name: "columnMapping", readerVersion: 2, writerVersion: 5},
	{name: "identityColumns", writerVersion: 6},
	{name: "timestampNtz", readerVersion: listingReader, writerVersion: listingWriter, read: true, write: true, needed: hasNTZ},
	{name: "vacuumProtocolCheck", readerVersion: listingReader, writerVersion: listingWriter, read: true, write: true},
}

func isAppendOnly(m *metadata, _ Schema) bool {
	return strings.EqualFold(m.Configuration[propertyAppendOnly], "true")
}

func checkAppendOnly(s *Snapshot) error {
	if isAppendOnly(s.metadata, s.Schema) {
		return errors.New("rows cannot be replaced or removed, because the table has delta.appendOnly=true")
	}
	return nil
}

// checkInvariants refuses new rows if a column has an invariant, which skep does not evaluate.
func checkInvariants(s *Snapshot) error {
	for col := range types.All(s.Schema.Columns) {
		if _, ok := col.Extra["delta.invariants"]; ok {
			return unsupported("rows cannot be added: column %s uses the Delta feature invariants, which is not supported", col.Name)
		}
	}
	return nil
}

func hasNTZ(_ *metadata, schema Schema) bool {
	return slices.ContainsFunc(types.Leaves(schema.Columns), func(leaf types.Leaf) bool { return leaf.Type.Kind == types.TimestampNTZ })
}

type protocol struct {
	MinReader      int32    `json:"minReaderVersion"`
	MinWriter      int32    `json:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero"`
	WriterFeatures []string `json:"writerFeatures,omitzero"`
}

// asked names the features that p asks of readers and of writers, whether it lists them or its versions imply them.
func (p *protocol) asked() (ofReaders, ofWriters []string) {
	ofReaders, ofWriters = slices.Clone(p.ReaderFeatures), slices.Clone(p.WriterFeatures)
	for _, f := range features {
		if f.readerVersion > 0 && f.readerVersion <= p.MinReader && p.MinReader < listingReader {
			ofReaders = append(ofReaders, f.name)
		}
		if f.writerVersion <= p.MinWriter && p.MinWriter < listingWriter {
			ofWriters = append(ofWriters, f.name)
		}
	}
	return ofReaders, ofWriters
}

// lacking lists those of the named features that are unknown or fail supported.
func lacking(names []string, supported func(feature) bool) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(features, func(f feature) bool { return f.name == name && supported(f) })
	}), ", ")
}

func (p *protocol) checkRead() error {
	if p.MinReader > listingReader {
		return unsupported("the table needs Delta reader version %d, which is not supported", p.MinReader)
	}
	asked, _ := p.asked()
	if names := lacking(asked, func(f feature) bool { return f.read }); names != "" {
		return unsupported("the table uses the Delta feature %s (reader version %d), which is not supported", names, p.MinReader)
	}
	return nil
}

// CheckWritable refuses a table whose protocol has a feature that skep cannot uphold.
func (s *Snapshot) CheckWritable() error {
	p := s.protocol
	if p.MinWriter > listingWriter {
		return unsupported("writing needs Delta writer version %d, which is not supported", p.MinWriter)
	}
	_, asked := p.asked()
	if names := lacking(asked, func(f feature) bool { return f.write }); names != "" {
		return unsupported("the table can be read but not written: the Delta feature %s (writer version %d) is not supported", names, p.MinWriter)
	}
	return nil
}

// CheckRowChange refuses to add or to remove rows if one of the table's features forbids that.
func (s *Snapshot) CheckRowChange(adds, removes bool) (err error) {
	for _, f := range features {
		if err == nil && adds && f.checkAdd != nil {
			err = f.checkAdd(s)
		}
		if err == nil && removes && f.checkRemove != nil {
			err = f.checkRemove(s)
		}
	}
	return err
}

// raisedFor returns the lowest protocol that adds to p the features which a definition needs. That may be p.
func (p *protocol) raisedFor(m *metadata, schema Schema) *protocol {
	for _, f := range features {
		if _, asked := p.asked(); f.needed != nil && f.needed(m, schema) && !slices.Contains(asked, f.name) {
			p = p.with(f)
		}
	}
	return p
}

func (p *protocol) with(f feature) *protocol {
	ofReaders, ofWriters := p.asked()
	raised := &protocol{MinReader: max(p.MinReader, f.readerVersion), MinWriter: max(p.MinWriter, f.writerVersion)}
	if raised.MinReader == listingReader {
		raised.ReaderFeatures = append([]string{}, ofReaders...)
		if f.readerVersion > 0 {
			raised.ReaderFeatures = append(raised.ReaderFeatures, f.name)
		}
	}
	if raised.MinWriter == listingWriter {
		raised.WriterFeatures = slices.Concat(ofWriters, []string{f.name})
	}
	return raised
}
