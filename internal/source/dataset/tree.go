package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// This file plans nested columns. An output of a nested type has an output for each of its parts, and each of its
// feeds has feeds for those. The leaves of that tree get their types as flat columns do.

// branching is an output's place in the tree.
type branching struct {
	parent  *output
	index   int // among the parts of its parent
	parts   fieldSet
	choices []typeChoice // of --type, for the paths below it

	hasNested        bool   // among its values, even if its type is flat
	hasRequiredParts bool   // that are NOT NULL
	awaitsKeys       bool   // all its objects are empty
	someKey          string // of its objects, if it is a map
	isMapKey         bool   // that JSON feeds, whose type is not to be guessed
}

// branch decides whether an output is nested, and if so gives it its parts, at every depth.
func (p *Plan) branch(o *output) error {
	o.hasNested = slices.ContainsFunc(o.feeds, (*feed).hasParts)
	if o.isInferred() {
		o.Type = types.Of(o.inferNesting())
	}
	if !o.Type.IsNested() {
		return p.endBranch(o)
	}
	for _, f := range o.feeds {
		if err := f.checkNesting(); err != nil {
			return err
		}
	}
	o.addKnownParts()
	var err error
	if o.Type.Kind == types.Struct {
		err = p.connectMembers(o)
	} else {
		o.connectRepeated()
	}
	if err = cmp.Or(err, p.chooseParts(o)); err != nil {
		return err
	}
	for _, part := range o.parts.outputs {
		if err := p.branch(part); err != nil {
			return err
		}
	}
	return nil
}

// hasParts reports whether some value of a feed is nested.
func (f *feed) hasParts() bool { return f.isNested() || f.stored.IsNested() }

func (p *Plan) endBranch(leaf *output) error {
	if len(leaf.choices) > 0 {
		return p.unlessUnsettled(fmt.Errorf("--type: %s has no field %s", leaf.path(), cells.Printable(leaf.choices[0].column)))
	}
	if leaf.parent == nil {
		return nil
	}
	if p.leaves++; p.leaves > types.MaxLeaves {
		return leaf.refuseExcess(types.ErrTooManyLeaves)
	}
	return nil
}

// refuseExcess reports that the column which an output lies in is past a limit.
func (o *output) refuseExcess(limit error) error {
	for o.parent != nil {
		o = o.parent
	}
	f := o.feeds[max(slices.IndexFunc(o.feeds, (*feed).hasParts), 0)]
	err := fmt.Errorf("%w; --type %s=string keeps the column as JSON text", limit, o.Name)
	return &cells.Error{Place: f.firstNested(), Err: err}
}

// firstNested returns the place of the feed's first object or array, or else its own.
func (f *feed) firstNested() cells.Place {
	return *cmp.Or(f.firstObject, f.firstArray, new(f.place()))
}

// inferNesting returns the nested kind that holds all the values of an output, or the null kind if none does.
func (o *output) inferNesting() types.Kind {
	if !o.hasNested && (o.before == nil || !o.before.Type.IsNested()) {
		return types.Null
	}
	var columns []*fileColumn
	hasObjects := o.before != nil && o.before.Type.IsNested() // empty ones, which wait for their keys
	var hasScalars, hasArrays, hasStructs, hasMaps, hasDataKeys bool
	for _, f := range o.feeds {
		columns = append(columns, f.fileColumn)
		hasScalars = hasScalars || f.profile.HasValues() || f.stored.Kind != types.Null && !f.stored.IsNested()
		hasArrays = hasArrays || f.firstArray != nil || f.stored.Kind == types.Array
		hasObjects = hasObjects || f.firstObject != nil
		hasStructs, hasMaps = hasStructs || f.stored.Kind == types.Struct, hasMaps || f.stored.Kind == types.Map
		hasDataKeys = hasDataKeys || f.values != nil
	}
	o.hasNested, o.Guess = true, ""
	switch keys := censusOf(columns...); {
	case hasScalars, hasArrays && (hasObjects || hasStructs || hasMaps), hasStructs && hasMaps:
		return types.Null
	case hasArrays:
		return types.Array
	case hasStructs:
		return types.Struct
	case hasMaps, hasDataKeys, keys.areData():
		return types.Map
	case keys.keys == 0:
		o.awaitsKeys = true
		return types.Map
	}
	return types.Struct
}

// checkNesting makes sure that what is known of a feed is enough to give it the parts of its output.
func (f *feed) checkNesting() error {
	o := f.output
	switch {
	case f.unreadable != nil:
		return f.refuseUnreadable()
	case o.isKey || f.folder != nil:
		return f.refuseKey()
	case f.stored.Kind != types.Null && f.stored.Kind != o.Type.Kind:
		return &cells.Error{Place: f.place(), Err: fmt.Errorf("cannot convert %s to %s", f.stored, o.Type)}
	case f.holdsJSONText() && f.file.pins[f.pin()] != o.Type.Kind:
		f.pinPath()
	case o.Type.Kind == types.Struct && f.values != nil:
		if f.file.pins[f.pin()] == types.Struct && f.file.surveyed {
			return o.refuseExcess(types.ErrTooManyLeaves)
		}
		f.pinPath()
	case f.excess != nil && o.isInferred():
		return o.refuseExcess(f.excess)
	}
	return nil
}

func (f *feed) refuseKey() error {
	part := map[types.Kind]string{types.Array: "[0]", types.Map: `["KEY"]`, types.Struct: ".FIELD"}[f.output.Type.Kind]
	err := fmt.Errorf("a partition key, or that of an upsert, cannot be an array, a map or a struct; "+
		"derive one from a part, as in 'NAME=%s%s'", f.output.path(), part)
	return &cells.Error{Place: f.firstNested(), Err: err}
}

// holdsJSONText reports a column of CSV that feeds a nested one.
func (f *feed) holdsJSONText() bool {
	return f.parent == nil && f.file.format == formatCSV && f.output.Type.IsNested()
}

// addKnownParts adds those that the table or --type gives an output, or that any array or map has.
func (o *output) addKnownParts() {
	if o.isInferred() {
		var void types.Type
		template := map[types.Kind]types.Type{types.Array: types.ArrayOf(void), types.Map: types.MapOf(void, void)}
		for _, field := range template[o.Type.Kind].Fields {
			o.parts.addOutput(&output{Field: field, branching: branching{parent: o}})
		}
		return
	}
	for _, field := range o.Parts() {
		part := &output{Field: field, chosen: o.chosen, branching: branching{parent: o}}
		if !o.chosen {
			part.before = &field
		} else if field.IsWaiting() {
			part.Guess = ""
		}
		o.parts.addOutput(part)
	}
}

// connectRepeated gives each feed of an array or a map its parts.
func (o *output) connectRepeated() {
	var storedKeys types.Type
	var hasJSON bool
	for _, f := range o.feeds {
		columns := f.storedParts()
		switch {
		case columns != nil:
			storedKeys = wider(storedKeys, columns[0].stored)
		case !f.file.isText(): // all its values are NULL
		case o.Type.Kind == types.Array:
			columns = []*fileColumn{cmp.Or(f.element, &fileColumn{header: types.ElementName})}
		default:
			asMap := f.fileColumn
			if asMap.values == nil {
				asMap = asMap.copy()
				asMap.becomeMap()
			}
			columns, hasJSON = []*fileColumn{{header: types.KeyName}, asMap.values}, true
			o.someKey = cmp.Or(o.someKey, asMap.someKey)
		}
		for i, c := range columns {
			f.addPart(&feed{fileColumn: c, file: f.file, spelled: 1}, o.parts.outputs[i])
		}
	}
	// The keys of JSON are strings, whatever they look like.
	if key := o.parts.outputs[0]; o.Type.Kind == types.Map && key.isInferred() && (hasJSON || storedKeys.Kind == types.Null) {
		if storedKeys.Kind == types.Null {
			storedKeys = types.Of(types.String)
		}
		key.Type, key.isMapKey = storedKeys, true
	}
}

// storedParts returns the parts of a column of Parquet or Arrow.
func (c *fileColumn) storedParts() (parts []*fileColumn) {
	for _, field := range c.stored.Fields {
		parts = append(parts, &fileColumn{header: field.Name, stored: field.Type})
	}
	return parts
}

func (f *feed) addPart(part *feed, o *output) {
	part.parent, part.output = f, o
	f.parts, o.feeds = append(f.parts, part), append(o.feeds, part)
	if f.byField == nil {
		f.byField = map[int]*feed{}
	}
	f.byField[o.index] = part
	f.file.parts = append(f.file.parts, part)
}

// connectMembers matches the members of each feed with the fields of a struct, by the rules for columns.
func (p *Plan) connectMembers(o *output) error {
	members, twins := make([][]*fileColumn, len(o.feeds)), map[string]bool{}
	for i, f := range o.feeds {
		members[i] = append(f.storedParts(), f.members...)
		addTwins(twins, members[i], f.file.isText())
	}
	for i, f := range o.feeds {
		parts, partOf := o.parts.feedsOf(f.file, members[i], twins)
		headers := headersOf(parts)
		matches, doubt := o.parts.names.match(headers)
		if doubt != nil {
			parts[doubt.header].parent = f
			return &cells.Error{Place: parts[doubt.header].place(), Err: errors.New(doubt.reason)}
		}
		known, names := len(o.parts.outputs), uniqueNames(headers)
		for k, part := range parts {
			if matches[k] == unmatched {
				matches[k] = len(o.parts.outputs)
				o.parts.addNew(headers[k], names[k]).parent = o
			}
			f.addPart(part, o.parts.outputs[matches[k]])
		}
		if len(o.parts.outputs) > known && !o.isInferred() && (o.chosen || p.target.Closed) {
			return o.refuseNewField(known)
		}
		f.byKey = make(map[string]*feed, len(members[i]))
		for k, member := range members[i] {
			f.byKey[member.header] = parts[partOf[k]]
		}
	}
	return nil
}

// refuseNewField refuses the first part after so many known ones.
func (o *output) refuseNewField(known int) error {
	part := o.parts.outputs[known]
	hint := cmp.Or(suggest.Hint(part.Name, namesOf(o.parts.outputs[:known])), ";")
	err := fmt.Errorf("the table has no field %s%s --add-columns adds it", part.path(), hint)
	if o.chosen {
		err = fmt.Errorf("the type that --type gives has no field %s%s add it there", part.path(), hint)
	}
	return &cells.Error{Place: part.feeds[0].place(), Err: err}
}

// settleParts chooses the types of the leaves below an output, and so its own.
func (p *Plan) settleParts(o *output) error {
	fields := make([]types.Field, len(o.parts.outputs))
	for i, part := range o.parts.outputs {
		if err := p.settle(part); err != nil {
			return err
		}
		fields[i] = part.Field
	}
	o.Field = o.WithParts(fields)
	o.hasRequiredParts = hasRequiredParts(o.Type)
	if o.awaitsKeys {
		o.Guess = types.WaitingForKeys
	}
	if o.parent != nil {
		return nil
	}
	if err := o.Type.Check(); err != nil {
		return o.refuseExcess(err)
	}
	return nil
}

// path names an output for the user, as in items.element.price.
func (o *output) path() string {
	if o.parent == nil {
		return o.Name
	}
	return o.parent.path() + "." + o.Name
}

// withParts lists some outputs and all that are below them, each before its parts.
func withParts(outputs []*output) (all []*output) {
	var add func([]*output)
	add = func(outputs []*output) {
		for _, o := range outputs {
			all = append(all, o)
			add(o.parts.outputs)
		}
	}
	add(outputs)
	return all
}
