package encode

import (
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
)

// This file encodes text that comes as codes: positions in a codebook, which has the leaf's values of the whole write.

func codesOf(c *flat.Column) []int32 { return column.Reinterpret[int32](c.Values.Data) }

// encodeCodes makes the chunk from the levels of c and the code of each value.
func (e *Encoder) encodeCodes(c flat.Column, codes []int32) {
	e.picked.Pick(e.codebook, e.renumber(codes))
	pays := func(like *flat.Vector) bool { return len(codes) > 0 && e.picked.Rows <= limitFor(len(codes), like) }
	if !pays(&e.picked) {
		// The frequent values may be the short ones, so judge again by the rows, as for text without codes.
		if e.expanded.Pick(&e.picked, e.ids); !pays(&e.expanded) {
			c.Values = e.expanded
			e.valuePages(&c)
			return
		}
	}
	e.dictionaryPages(&c, &e.picked, e.ids)
}

// renumber returns the distinct codes in the order of their first appearance, and fills e.ids with positions among them.
func (e *Encoder) renumber(codes []int32) (distinct []int32) {
	if len(e.places) < e.codebook.Rows {
		e.places = make([]int32, e.codebook.Rows*5/4)
	}
	e.ids, e.widened = flat.Resize(e.ids, len(codes)), flat.Resize(e.widened, min(len(codes), e.codebook.Rows)+1)
	places, ids, distinct, count := e.places, e.ids[:len(codes)], e.widened, int32(0)
	for i, code := range codes { // with no branch on whether a code is new, which could not be foreseen
		place := places[code]
		isNew := (place - 1) >> 31 // all ones or zero
		place |= (count + 1) & isNew
		places[code], ids[i], distinct[count] = place, place-1, code
		count -= isNew
	}
	for _, code := range distinct[:count] {
		places[code] = 0
	}
	return distinct[:count]
}

// encodeCodedParts makes the chunk of e.parts, which all have codes.
func (e *Encoder) encodeCodedParts() error {
	e.joined.Reset(e.width)
	e.picks = e.picks[:0]
	for i := range e.parts {
		codes, err := e.codesOfPart(&e.parts[i])
		if err != nil {
			return err
		}
		e.joined.AppendLevels(&e.parts[i].column, byte(e.leaf.MaxDefinition))
		e.picks = append(flat.Grow(e.picks, len(codes)), codes...)
	}
	e.encodeCodes(e.joined, e.picks)
	return nil
}

// expandCodedParts gives text to those of e.parts that have codes. The others came after the codebook closed.
func (e *Encoder) expandCodedParts() error {
	for i := range e.parts {
		if p := &e.parts[i]; p.form == asCodes {
			codes, err := e.codesOfPart(p)
			if err != nil {
				return err
			}
			p.form, p.column.Values = asValues, flat.Vector{}
			p.column.Values.Pick(e.codebook, codes)
		}
	}
	return nil
}

// codesOfPart may use the memory of e.ids.
func (e *Encoder) codesOfPart(p *part) (codes []int32, err error) {
	if p.column.Coded || p.values == 0 { // it was not packed, or has no runs
		return codesOf(&p.column), nil
	}
	if e.ids, err = runsUpTo(int(p.highestCode)).DecodeInt32(e.ids, p.ids); err != nil {
		return nil, err
	}
	return e.ids[:p.values], nil
}
