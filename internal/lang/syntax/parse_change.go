package syntax

func (p *parser) atChange() bool { return p.at("delete") || p.at("update") || p.at("merge") }

// change parses DELETE, UPDATE or MERGE, after any WITH.
func (p *parser) change(at At, with []CTE) *Change {
	stmt, clause := &Change{At: at, With: with}, &ChangeClause{Pos: p.pos(), Match: Matched}
	switch {
	case p.accept("delete"):
		p.expect("from")
		stmt.Verb, stmt.Target = DeleteRows, p.changeTarget()
	case p.accept("update"):
		stmt.Verb, stmt.Target = UpdateRows, p.changeTarget()
		p.expect("set")
		clause.Assignments = list(p, p.assignment)
	default:
		return p.merge(stmt)
	}
	if p.at("using") || p.at("from") || p.at("join") || p.at(",") {
		p.fail(p.pos(), "%s takes one table; use a subquery, or MERGE", stmt.Verb)
	}
	if p.accept("where") {
		clause.Condition = p.expr()
	}
	clause.Verb, stmt.Clauses = stmt.Verb, []*ChangeClause{clause}
	return stmt
}

func (p *parser) changeTarget() *TableRef {
	ref := &TableRef{TableName: p.tableName()}
	if p.at("partition") {
		p.fail(p.pos(), "expected no PARTITION clause here; name the partition in the condition")
	}
	if !p.at("set") {
		ref.Alias = p.alias()
	}
	return ref
}

func (p *parser) merge(stmt *Change) *Change {
	p.expect("merge into")
	stmt.Verb, stmt.Target = MergeRows, p.changeTarget()
	p.expect("using")
	stmt.Source = p.relationTerm()
	p.expect("on")
	stmt.On = p.expr()
	takesAll := map[Match]bool{}
	for len(stmt.Clauses) == 0 || p.at("when") {
		clause := p.changeClause()
		if takesAll[clause.Match] {
			p.fail(clause.Pos, "no row reaches this clause, since an earlier WHEN %s has no condition", clause.Match)
		}
		if len(stmt.Clauses) == maxChangeClauses {
			p.fail(clause.Pos, "a MERGE can have at most %d WHEN clauses", maxChangeClauses)
		}
		takesAll[clause.Match], stmt.Clauses = clause.Condition == nil, append(stmt.Clauses, clause)
	}
	return stmt
}

// maxChangeClauses bounds the holders that share a statement's memory.
const maxChangeClauses = 64

func (p *parser) changeClause() *ChangeClause {
	clause := &ChangeClause{Pos: p.pos()}
	p.expect("when")
	switch {
	case p.accept("matched"):
		clause.Match = Matched
	case p.accept("not matched by source"):
		clause.Match = NotMatchedBySource
	case p.accept("not matched by target", "not matched"):
		clause.Match = NotMatched
	default:
		p.expected("MATCHED or NOT MATCHED")
	}
	if p.accept("and") {
		clause.Condition = p.expr()
	}
	p.expect("then")
	switch {
	case clause.Match == NotMatched:
		p.expect("insert")
		if clause.Verb, clause.Star = InsertRows, p.accept("*"); !clause.Star {
			clause.Assignments = p.insertedValues()
		}
	case p.accept("delete"):
		clause.Verb = DeleteRows
	case p.accept("update"):
		p.expect("set")
		if clause.Verb, clause.Star = UpdateRows, clause.Match == Matched && p.accept("*"); !clause.Star {
			clause.Assignments = list(p, p.assignment)
		}
	default:
		p.expected("UPDATE or DELETE")
	}
	return clause
}

func (p *parser) assignment() Assignment {
	path := p.columnPath()
	p.expect("=")
	return Assignment{Path: path, Value: p.expr()}
}

func (p *parser) columnPath() []Name {
	path := []Name{p.columnName()}
	for p.accept(".") {
		path = append(path, p.anyName("a column or a field"))
	}
	return path
}

// insertedValues parses [(column, …)] VALUES (value, …).
func (p *parser) insertedValues() []Assignment {
	var paths [][]Name
	if p.at("(") {
		paths = parenthesized(p, p.columnPath)
	}
	pos := p.pos()
	p.expect("values")
	assignments := parenthesized(p, func() Assignment { return Assignment{Value: p.expr()} })
	if paths != nil && len(paths) != len(assignments) {
		p.fail(pos, "expected as many values as columns, which is %d, found %d", len(paths), len(assignments))
	}
	for i, path := range paths {
		assignments[i].Path = path
	}
	return assignments
}
