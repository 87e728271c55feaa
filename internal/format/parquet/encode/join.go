package encode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
)

// encodeParts makes the chunk from packed parts and the rows after them. The choice of a
// dictionary is made for all of them together, as if none had been packed.
func (e *Encoder) encodeParts(packed [][]byte, rest flat.Column) error {
	e.parts = e.parts[:0]
	for _, data := range packed {
		e.parts = append(e.parts, e.unpack(data))
	}
	if rest.Rows > 0 {
		last := part{partHeader: partHeader{values: int32(rest.Values.Rows)}, column: rest}
		if rest.Coded {
			last.form = asCodes
		}
		e.parts = append(e.parts, last)
	}
	defer clear(e.parts)

	if !slices.ContainsFunc(e.parts, func(p part) bool { return p.form != asCodes }) {
		return e.encodeCodedParts()
	}
	if err := e.expandCodedParts(); err != nil {
		return err
	}
	anyIs := func(f form) bool { return slices.ContainsFunc(e.parts, func(p part) bool { return p.form == f }) }
	withPicks := anyIs(asDictionary)
	if !withPicks && anyIs(asPages) && e.pagesAreSmallest() {
		e.keepPages()
		return nil
	}
	e.joined.Reset(e.width)
	e.picks = e.picks[:0]
	var rows, dataBytes int
	for i := range e.parts {
		rows += e.parts[i].column.Values.Rows
		dataBytes += len(e.parts[i].column.Values.Data)
	}
	e.joined.Values.Reserve(rows, dataBytes)
	for i := range e.parts {
		if err := e.join(&e.parts[i], withPicks); err != nil {
			return fmt.Errorf("read packed rows: %w", err)
		}
	}
	if withPicks {
		e.encodePicks()
	} else {
		e.encode(&e.joined)
	}
	return nil
}

// pagesAreSmallest reports whether the parts' samples together rule a dictionary out.
// Values that are distinct within each part can still repeat from one part to the next.
func (e *Encoder) pagesAreSmallest() bool {
	if e.physical == format.Boolean {
		return true
	}
	var values, pagedValues, plainBytes, storedBytes int
	e.sample = e.sample[:0]
	for i := range e.parts {
		p := &e.parts[i]
		values += int(p.values)
		if p.form != asPages {
			e.sample = appendSample(e.sample, &p.column.Values, int(p.values)/sampleStep)
			continue
		}
		e.sample = append(e.sample, p.sample...)
		pagedValues += int(p.values)
		plainBytes += int(p.plainBytes)
		storedBytes += len(p.pages)
	}
	perValue := func(bytes int) float64 { return float64(bytes) / float64(pagedValues) }
	pageBits := 8 * min(perValue(storedBytes), compressible*perValue(plainBytes))
	limit := dictionaryLimit(values, perValue(plainBytes), pageBits)
	if limit == 0 {
		return true
	}
	const fewestToJudgeBy = 4
	size := float64(len(e.sample))
	expected := size * size / 2 * chanceOfEqual(values, limit)
	return expected >= fewestToJudgeBy && float64(e.countRepeats(e.sample)) < expected*3/4
}

// keepPages copies the pages of the parts that have them, and makes pages of the parts in between.
func (e *Encoder) keepPages() {
	size := 0
	for i := range e.parts {
		size += len(e.parts[i].pages) + len(e.parts[i].column.Values.Data)
	}
	e.out.data = flat.Grow(e.out.data, size)
	e.joined.Reset(e.width)
	for i := range e.parts {
		p := &e.parts[i]
		if p.form != asPages {
			e.joinColumn(&p.column)
			continue
		}
		e.valuePages(&e.joined)
		e.joined.Reset(e.width)

		out := e.out
		out.data = append(out.data, p.pages...)
		out.rows += int(p.rows)
		out.entries += int(p.entries)
		out.uncompressed += int(p.uncompressed)
		out.stats.Merge(e.statsOfPages(p))
		for _, info := range p.infos {
			out.encodings |= 1 << info.encoding
		}
	}
	e.valuePages(&e.joined)
}

// join adds a part to e.joined and, if asked, to e.picks.
func (e *Encoder) join(p *part, withPicks bool) (err error) {
	before := int32(e.joined.Values.Rows)
	for _, info := range p.infos {
		if err := e.joinPage(p.pages[info.start:info.end], info); err != nil {
			return err
		}
	}
	if p.form != asPages {
		e.joinColumn(&p.column)
	}
	if !withPicks {
		return nil
	}
	e.picks = flat.Grow(e.picks, int(p.values))[:len(e.picks)+int(p.values)]
	picks := e.picks[len(e.picks)-int(p.values):]
	if p.form != asDictionary {
		for i := range picks {
			picks[i] = before + int32(i)
		}
		return nil
	}
	if e.ids, err = runsUpTo(p.column.Values.Rows-1).DecodeInt32(e.ids, p.ids); err != nil {
		return err
	}
	for i, id := range e.ids[:len(picks)] {
		picks[i] = before + id
	}
	return nil
}

func (e *Encoder) joinColumn(c *flat.Column) {
	e.joined.AppendLevels(c, byte(e.leaf.MaxDefinition))
	if c.Values.Rows > 0 {
		e.joined.Values.Append(&c.Values, 0, c.Values.Rows)
	}
}

// joinPage decodes a page that was made too soon.
func (e *Encoder) joinPage(stored []byte, info pageInfo) (err error) {
	if e.page, err = parquet.LookupCompressionCodec(e.schema.codec).Decode(e.page, stored); err != nil {
		return err
	}
	c, data := flat.Column{Rows: int(info.entries)}, e.page
	if c.Repetition, data, err = readLevels(data, e.leaf.MaxRepetition, info); err != nil {
		return err
	}
	if c.Definition, data, err = readLevels(data, e.leaf.MaxDefinition, info); err != nil {
		return err
	}
	if len(c.Repetition) > 0 {
		c.Rows = bytes.Count(c.Repetition, []byte{0})
	}
	var offsets []uint32
	switch encoding := parquet.LookupEncoding(info.encoding); {
	case e.width == 0:
		e.compressed, offsets, err = encoding.DecodeByteArray(e.compressed, data, nil)
		data = e.compressed
	case info.encoding == format.Plain:
	case e.width == 4:
		e.ids, err = encoding.DecodeInt32(e.ids, data)
		data = bytesOf(e.ids)
	default:
		var values []int64
		values, err = encoding.DecodeInt64(nil, data)
		data = bytesOf(values)
	}
	if err != nil {
		return err
	}
	c.Values = e.vector(column.Reinterpret[int32](offsets), data)
	e.joinColumn(&c)
	return nil
}

// readLevels undoes [Encoder.appendLevels], and returns what follows them.
func readLevels(page []byte, top int, info pageInfo) (levels, rest []byte, err error) {
	if top == 0 {
		return nil, page, nil
	}
	end := 4 + int(binary.LittleEndian.Uint32(page))
	if levels, err = runsUpTo(top).DecodeLevels(nil, page[4:end]); err != nil {
		return nil, nil, err
	}
	return levels[:info.entries], page[end:], nil
}

// encodePicks makes the chunk of e.joined and e.picks. It hashes a value once for each part that has it.
func (e *Encoder) encodePicks() {
	c, v := e.joined, &e.joined.Values
	limit := limitFor(len(e.picks), v)
	if dictionary, ok := e.intern(v, min(limit, v.Rows/2), limit); ok {
		for i, pick := range e.picks {
			e.picks[i] = e.ids[pick]
		}
		e.dictionaryPages(&c, &dictionary, e.picks)
		return
	}
	e.expanded.Reset(e.width)
	for _, pick := range e.picks {
		e.expanded.Append(v, int(pick), int(pick)+1)
	}
	c.Values = e.expanded
	e.valuePages(&c)
}
