package decode

import (
	"bytes"
	"errors"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// absent stands for a number that the file does not give. The field ids in this
// file are those of parquet.thrift.
const absent = -1

// footer is the part of FileMetaData that reading needs.
type footer struct {
	schema    []byte // the list of its elements, still encoded
	rows      int64
	groups    []rowGroup
	typeOrder []bool // per leaf: whether its bounds follow the order of its type
	encrypted bool
	bySkep    bool

	calendarKeys map[string]string // the key-value metadata that bears on dates and times
	arrowSchema  []byte            // in base64, if one of Arrow's writers made the file
}

// element is a node of the schema tree.
type element struct {
	name       string
	id         int32 // 0 if there is none
	physical   format.Type
	length     int
	repetition format.FieldRepetitionType
	children   int
	converted  deprecated.ConvertedType
	logical    int // the member of the LogicalType union

	precision, scale int
	bits             int
	unsigned         bool
	unit             int // the member of the TimeUnit union
	utc              bool

	// These are set by [link].
	below  []*element
	leaves int
}

type rowGroup struct {
	rows   int64
	chunks []chunk

	firstRow int64
	run      *span // set if the group is small, and so is read along with its neighbours
}

type chunk struct {
	physical     format.Type
	codec        format.CompressionCodec
	deltaEncoded bool
	values       int64
	start, size  int64
	uncompressed int64
	statistics   []byte // still encoded, since few callers want them
}

func parseFooter(data []byte) (f footer, err error) {
	t := &thrift{data: data, kind: thriftStruct}
	elements, listsGroups := 0, false
	t.fields(func(id int) {
		switch id {
		case 2:
			start := t.data
			t.elements(func() { elements++ })
			f.schema = start[:len(start)-len(t.data)]
		case 3:
			f.rows = t.int64()
		case 4:
			listsGroups = true
			t.elements(func() { f.groups = append(f.groups, parseRowGroup(t, elements)) })
		case 5:
			t.elements(func() { f.parseKeyValue(t) })
		case 6:
			f.bySkep = bytes.HasPrefix(t.bytes(), []byte("skep version "))
		case 7:
			t.elements(func() { f.typeOrder = append(f.typeOrder, unionMember(t) == 1) })
		case 8:
			f.encrypted = true
		}
	})
	if elements == 0 || !listsGroups {
		t.fail(errThriftMalformed)
	}
	return f, t.err
}

func parseElements(list []byte) (elements []element, err error) {
	t := &thrift{data: list, kind: thriftList}
	t.elements(func() { elements = append(elements, parseElement(t)) })
	return elements, t.err
}

func (f *footer) parseKeyValue(t *thrift) {
	var key, value []byte
	t.fields(func(id int) {
		switch id {
		case 1:
			key = t.bytes()
		case 2:
			value = t.bytes()
		}
	})
	if isCalendarKey(string(key)) {
		if f.calendarKeys == nil {
			f.calendarKeys = map[string]string{}
		}
		f.calendarKeys[string(key)] = string(value)
	} else if string(key) == "ARROW:schema" {
		f.arrowSchema = value
	}
}

func unionMember(t *thrift) (member int) {
	t.fields(func(id int) { member = id })
	return member
}

func parseElement(t *thrift) element {
	e := element{physical: absent, converted: absent}
	named := false
	t.fields(func(id int) {
		switch id {
		case 1:
			e.physical = format.Type(t.int())
		case 2:
			e.length = t.int()
		case 3:
			e.repetition = format.FieldRepetitionType(t.int())
		case 4:
			e.name, named = string(t.bytes()), true
		case 5:
			e.children = t.int()
		case 6:
			e.converted = deprecated.ConvertedType(t.int())
		case 7:
			e.scale = t.int()
		case 8:
			e.precision = t.int()
		case 9:
			e.id = int32(max(t.int(), 0))
		case 10:
			t.fields(func(member int) {
				e.logical = member
				t.fields(func(id int) { e.parseParameter(t, id) })
			})
		}
	})
	if !named || e.children < 0 || e.repetition < format.Required || e.repetition > format.Repeated {
		t.fail(errThriftMalformed)
	}
	return e
}

func (e *element) parseParameter(t *thrift, id int) {
	switch [2]int{e.logical, id} {
	case [2]int{logicalDecimal, 1}:
		e.scale = t.int()
	case [2]int{logicalDecimal, 2}:
		e.precision = t.int()
	case [2]int{logicalTimestamp, 1}:
		e.utc = t.bool()
	case [2]int{logicalTimestamp, 2}, [2]int{logicalTime, 2}:
		e.unit = unionMember(t)
	case [2]int{logicalInteger, 1}:
		e.bits = t.int()
	case [2]int{logicalInteger, 2}:
		e.unsigned = !t.bool()
	}
}

func parseRowGroup(t *thrift, columns int) rowGroup {
	g := rowGroup{rows: absent}
	t.fields(func(id int) {
		switch id {
		case 1:
			g.chunks = make([]chunk, 0, min(columns, 16))
			t.elements(func() { g.chunks = append(g.chunks, parseChunk(t)) })
		case 3:
			g.rows = t.int64()
		}
	})
	if g.rows < 0 {
		t.fail(errThriftMalformed)
	}
	return g
}

func parseChunk(t *thrift) chunk {
	c := chunk{values: absent}
	t.fields(func(id int) {
		switch id {
		case 1:
			if len(t.bytes()) > 0 {
				t.fail(errors.New("it describes columns kept in other files"))
			}
		case 3:
			c.parseMetadata(t)
		}
	})
	if c.values < 0 || c.size < 0 || c.start < 0 {
		t.fail(errThriftMalformed)
	}
	return c
}

func (c *chunk) parseMetadata(t *thrift) {
	var dictionary int64
	t.fields(func(id int) {
		switch id {
		case 1:
			c.physical = format.Type(t.int())
		case 2:
			t.elements(func() {
				encoding := format.Encoding(t.int())
				c.deltaEncoded = c.deltaEncoded || encoding >= format.DeltaBinaryPacked && encoding <= format.DeltaByteArray
			})
		case 4:
			c.codec = format.CompressionCodec(t.int())
		case 5:
			c.values = t.int64()
		case 6:
			c.uncompressed = t.int64()
		case 7:
			c.size = t.int64()
		case 9:
			c.start = t.int64()
		case 11:
			dictionary = t.int64()
		case 12:
			c.statistics = t.data
		}
	})
	// Some writers give 0 for a page that the chunk does not have.
	if dictionary > 0 && (dictionary < c.start || c.start == 0) {
		c.start = dictionary
	}
}
