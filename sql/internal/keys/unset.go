package keys

import (
	"fmt"
	"slices"
	"strings"
)

// Unset names the variables that a statement refers to and that have no value.
type Unset struct {
	// Missing were never set. As in Hive, their ${…} stays in the statement's text.
	Missing []string
	// Empty are set to no text, as an unset variable of the shell leaves them.
	Empty []string
}

// Check refuses a partition value that holds such a reference, or the start of one.
func (u Unset) Check(value string) error {
	if len(u.Missing) == 0 || !strings.Contains(value, "${") {
		return nil
	}
	name := u.Missing[max(slices.IndexFunc(u.Missing, func(name string) bool { return strings.Contains(value, "${"+name+"}") }), 0)]
	return fmt.Errorf("the variable %s is not set, and %q is no partition value; give it one with --hivevar or SET, "+
		"or keep the text with SET hive.variable.substitute=false", name, value)
}

// checkWritten is Check for a value that the statement spells out, which an empty variable would make NULL.
func (u Unset) checkWritten(value string) error {
	if value == "" && len(u.Empty) > 0 {
		return fmt.Errorf("the variable %s is empty, which is no partition value; write NULL for the null partition", u.Empty[0])
	}
	return u.Check(value)
}
