package arrowipc

import (
	"math"
)

// Members of the MessageHeader union.
const (
	schemaMessage     = 1
	dictionaryMessage = 2
	recordMessage     = 3
)

const (
	continuation = 0xffffffff // precedes a message's length, since Arrow 0.15
	maxMetadata  = 64 << 20
	uncompressed = -1
)

// message is a schema, a dictionary or a record batch.
type message struct {
	kind   int
	header object

	dictionary int
	isDelta    bool

	rows     int
	nodes    words // per field: rows, NULLs
	buffers  words // per buffer: offset, length
	variadic words // per field of views: the number of its data buffers
	codec    int

	body  region
	spool *spool // that holds the body, if the message has one of its own
}

func parseMessage(metadata []byte) (*message, error) {
	root := (&flatbuffer{data: metadata}).root()
	m := &message{kind: root.number(1, 1, 0), header: root.child(2), codec: uncompressed}
	m.body.size = root.number(3, 8, 0)
	batch := m.header
	if m.kind == dictionaryMessage {
		m.dictionary, batch, m.isDelta = m.header.number(0, 8, 0), m.header.child(1), m.header.number(2, 1, 0) != 0
	}
	if m.kind != schemaMessage {
		m.rows, m.nodes, m.buffers, m.variadic = batch.number(0, 8, 0), batch.vector(1, 16), batch.vector(2, 16), batch.vector(4, 8)
		if compression := batch.child(3); compression.exists() {
			m.codec = compression.number(0, 1, lz4Frame)
		}
	}
	if m.kind < schemaMessage || m.kind > recordMessage || !batch.exists() || m.body.size < 0 || m.rows < 0 || m.rows > math.MaxInt32 {
		root.broken = true
	}
	return m, root.err()
}

func (m *message) size() int { return len(m.header.data) + m.body.size }

func (m *message) isTiny() bool {
	return m.kind == recordMessage && m.rows < tinyRows && m.body.size < tinyBytes
}

func (m *message) release() {
	m.body.release()
	m.spool.discard()
}
