package load

import "github.com/skeplake/skep/table"

// Result says what a load did. The commit's own part names the columns that were added and changed,
// and its Notes begin with those on the input.
type Result struct {
	table.Result
	// FilesRead counts the inputs whose rows were loaded, and FilesSkipped those that the table already had.
	FilesRead, FilesSkipped int
	// Rejected counts the rows that were set aside.
	Rejected int64
}

// resultOf adds what the loader knows to the result of its commit.
func (l *loader) resultOf(commit table.Result) Result {
	result := Result{Result: commit, FilesRead: len(l.inputs)}
	if l.plan != nil {
		result.Notes = append(l.plan.Notes(), commit.Notes...)
	}
	return result
}
