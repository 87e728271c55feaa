package syntax

// Verb is a way to change rows.
type Verb string

// The verbs. A [Change] is a DeleteRows, an UpdateRows or a MergeRows, and a [ChangeClause] any but the last.
const (
	DeleteRows Verb = "DELETE"
	UpdateRows Verb = "UPDATE"
	InsertRows Verb = "INSERT"
	MergeRows  Verb = "MERGE"
)

// Match says which rows a [ChangeClause] is for.
type Match string

// A pair of rows that ON accepts, a source row that is in no pair, and a target row that is in none.
const (
	Matched            Match = "MATCHED"
	NotMatched         Match = "NOT MATCHED"
	NotMatchedBySource Match = "NOT MATCHED BY SOURCE"
)

// Change is DELETE, UPDATE or MERGE. The first two have one clause, whose Condition is their WHERE.
type Change struct {
	At
	Verb    Verb
	With    []CTE
	Target  *TableRef
	Source  Relation // nil but for MERGE
	On      Expr     // likewise
	Clauses []*ChangeClause
}

// ChangeClause is WHEN … [AND condition] THEN ….
type ChangeClause struct {
	Pos
	Match     Match
	Condition Expr // may be nil
	Verb      Verb
	// Star is UPDATE SET * or INSERT *, which have no Assignments.
	Star        bool
	Assignments []Assignment
}

// Assignment is a value of SET, or of an INSERT's VALUES.
type Assignment struct {
	// Path is [table.]column[.field…]. It is nil in an INSERT that lists no columns.
	Path  []Name
	Value Expr
}
