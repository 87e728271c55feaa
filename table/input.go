package table

import (
	"fmt"
	"unicode/utf8"

	"github.com/skeplake/skep/manifest"
)

// Input is a file, or the like, that a write took its rows from. A table remembers the last stamp of each.
type Input = manifest.Input

// InputStamp returns the stamp with which an input was last recorded, or 0 if the table does not have it.
func (s *Snapshot) InputStamp(name string) int64 { return s.state.InputStamp(name) }

// RecordInputs notes, in the same commit, where the transaction's rows came from.
// If they replace the whole table, it forgets all other inputs.
func (tx *Tx) RecordInputs(inputs ...Input) error {
	return tx.edit(func() error {
		for _, input := range inputs {
			if input.Name == "" || !utf8.ValidString(input.Name) {
				return fmt.Errorf("the name %q of an input is empty or not valid UTF-8", input.Name)
			}
		}
		tx.change.Inputs = append(tx.change.Inputs, inputs...)
		return nil
	})
}
