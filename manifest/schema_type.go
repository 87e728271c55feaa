package manifest

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/skeplake/skep/internal/data/types"
)

// nestedJSON is an array, a map or a struct in a Delta schema. A flat type is only a name.
type nestedJSON struct {
	Type              string          `json:"type"`
	Fields            []fieldJSON     `json:"fields,omitzero"`
	ElementType       json.RawMessage `json:"elementType,omitempty"`
	ContainsNull      *bool           `json:"containsNull,omitempty"`
	KeyType           json.RawMessage `json:"keyType,omitempty"`
	ValueType         json.RawMessage `json:"valueType,omitempty"`
	ValueContainsNull *bool           `json:"valueContainsNull,omitempty"`
}

// parseType reads a type that lies in depth others.
func parseType(text json.RawMessage, depth int) (t Type, err error) {
	if depth > types.MaxDepth {
		return t, types.ErrTooDeep
	}
	var stored nestedJSON
	if json.Unmarshal(text, &stored.Type) == nil {
		if t, err = types.Parse(stored.Type); err != nil {
			return t, fmt.Errorf("the type %s is not supported", stored.Type)
		}
		return t, nil
	}
	if json.Unmarshal(text, &stored) != nil {
		return t, errors.New("a type is missing or malformed")
	}
	nullable := func(flag *bool) bool { return flag == nil || *flag }
	switch stored.Type {
	case "struct":
		t.Kind = types.Struct
	case "array":
		t.Kind = types.Array
		stored.Fields = []fieldJSON{{Name: types.ElementName, Type: stored.ElementType, Nullable: nullable(stored.ContainsNull)}}
	case "map":
		t.Kind = types.Map
		stored.Fields = []fieldJSON{
			{Name: types.KeyName, Type: stored.KeyType},
			{Name: types.ValueName, Type: stored.ValueType, Nullable: nullable(stored.ValueContainsNull)},
		}
	default:
		return t, fmt.Errorf("the type %s is not supported", stored.Type)
	}
	t.Fields = make([]Field, len(stored.Fields))
	for i, field := range stored.Fields {
		if t.Fields[i], err = field.field(depth + 1); err != nil {
			return t, err
		}
	}
	return t, nil
}

// storedType undoes [parseType].
func storedType(t Type) json.RawMessage {
	nested := nestedJSON{Type: t.Delta()}
	var stored any = &nested
	switch t.Kind {
	case types.Struct:
		nested.Fields = make([]fieldJSON, len(t.Fields))
		for i, member := range t.Fields {
			nested.Fields[i] = storedField(member)
		}
	case types.Array:
		nested.ElementType, nested.ContainsNull = storedType(t.Fields[0].Type), &t.Fields[0].Nullable
	case types.Map:
		nested.KeyType = storedType(t.Fields[0].Type)
		nested.ValueType, nested.ValueContainsNull = storedType(t.Fields[1].Type), &t.Fields[1].Nullable
	default:
		stored = t.Delta()
	}
	text, _ := json.Marshal(stored) // its only raw parts have been parsed or encoded before
	return text
}
