package types

import "slices"

// WaitingForKeys is the [Field.Guess] of a MAP of strings that stands for objects which have all been empty.
// Their first keys will tell whether they are structs.
const WaitingForKeys = "waiting for keys"

// IsWaiting reports whether the field itself, and not just a part of it, has yet to get its type.
func (f Field) IsWaiting() bool {
	if f.Type.Kind == Map {
		return f.Guess == WaitingForKeys && !f.Type.Fields[1].Type.IsNested()
	}
	return f.Guess == Waiting && !f.Type.IsNested()
}

// Parts returns a copy of the fields of a nested type, each with its own Guess. Delta has no metadata for
// an array's element or a map's value, so the Guess of those is kept as that of the array or map.
func (f Field) Parts() []Field {
	parts := slices.Clone(f.Type.Fields)
	if f.Type.RepeatedName() != "" && !f.IsWaiting() {
		parts[len(parts)-1].Guess = f.Guess
	}
	return parts
}

// WithParts returns the field with other [Field.Parts], which it takes over.
func (f Field) WithParts(parts []Field) Field {
	f.Type.Fields, f.Guess = parts, ""
	if last := len(parts) - 1; f.Type.RepeatedName() != "" {
		f.Guess, parts[last].Guess = parts[last].Guess, ""
	}
	return f
}
