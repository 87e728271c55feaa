package keys

import (
	"fmt"
	"slices"
	"strings"
)

// Unset names the variables that a statement refers to and that have no value. As in Hive, their ${…} stays in its text.
type Unset []string

// Check refuses a partition value that holds such a reference, or the start of one.
func (u Unset) Check(value string) error {
	if len(u) == 0 || !strings.Contains(value, "${") {
		return nil
	}
	name := u[max(slices.IndexFunc(u, func(name string) bool { return strings.Contains(value, "${"+name+"}") }), 0)]
	return fmt.Errorf("the variable %s is not set, and %q is no partition value; give it one with --hivevar or SET, "+
		"or keep the text with SET hive.variable.substitute=false", name, value)
}
