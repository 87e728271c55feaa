package table

import (
	"strings"

	"github.com/skeplake/skep/manifest"
)

// staticValues are the partition values that a write fixes, as canonical text, by their place in the key.
type staticValues map[int]string

func (v staticValues) match(key Key) bool {
	for i, value := range v {
		if key[i] != value {
			return false
		}
	}
	return true
}

// key returns the partition that the values name, if they fix every column of spec.
func (v staticValues) key(spec manifest.Spec) (key Key, complete bool) {
	key = make(Key, len(spec))
	for i, value := range v {
		key[i] = value
	}
	return key, len(v) == len(spec)
}

// recordWrite adds the files of one write, and removes what its mode replaces of what the table had before the transaction.
func (tx *Tx) recordWrite(static staticValues, files []*manifest.File, mode Mode) {
	p := &tx.pending
	tx.own(files)
	p.addNew(files...)
	key, isStatic := static.key(tx.layout.spec)
	if isStatic {
		p.editOf(key).keep()
	}
	tx.nameWrite(mode)
	if mode == OverwriteAll && len(static) == 0 || mode != Append && len(key) == 0 {
		tx.replacesAll = true
	}
	switch {
	case mode == OverwriteAll:
		p.read(InPartitions(static.match))
		for _, key := range p.earlierKeys(static.match) {
			if e := p.replace(key); !e.kept {
				e.drop()
			}
		}
	case mode == OverwriteTouched && isStatic:
		p.replace(key)
	case mode == OverwriteTouched:
		for _, file := range files {
			p.replace(file.Key)
		}
	}
}

const writeOperation = "WRITE"

// nameWrite describes a write in the words of other Delta writers.
func (tx *Tx) nameWrite(mode Mode) {
	if tx.base == nil {
		tx.change.Operation = "CREATE TABLE AS SELECT"
		return
	}
	if strings.HasPrefix(tx.change.Operation, replaceOperation) {
		tx.change.Operation = replaceOperation + " AS SELECT"
		return
	}
	tx.change.Operation = writeOperation
	if mode != Append {
		tx.change.Parameters["mode"] = "Overwrite"
	} else if tx.change.Parameters["mode"] == "" {
		tx.change.Parameters["mode"] = "Append"
	}
}
