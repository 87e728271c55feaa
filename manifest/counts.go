package manifest

import "strconv"

// The operations that change single rows.
const (
	OperationDelete = "DELETE"
	OperationUpdate = "UPDATE"
	OperationMerge  = "MERGE"
)

// RowCounts says what a change of single rows did. A row that moves to another partition is updated.
type RowCounts struct{ RowsInserted, RowsUpdated, RowsDeleted int64 }

// byMetric returns the counts that an operation has, under the names that Spark gives them.
func (c *RowCounts) byMetric(operation string) map[string]*int64 {
	switch {
	case operation == OperationDelete && c.RowsInserted == 0 && c.RowsUpdated == 0:
		return map[string]*int64{"numDeletedRows": &c.RowsDeleted}
	case operation == OperationUpdate && c.RowsInserted == 0 && c.RowsDeleted == 0:
		return map[string]*int64{"numUpdatedRows": &c.RowsUpdated}
	}
	return map[string]*int64{
		"numTargetRowsInserted": &c.RowsInserted, "numTargetRowsUpdated": &c.RowsUpdated, "numTargetRowsDeleted": &c.RowsDeleted,
	}
}

// metrics spells the counts for a commit's operationMetrics. It is nil if there are none.
func (c RowCounts) metrics(operation string) map[string]string {
	if c == (RowCounts{}) {
		return nil
	}
	metrics := map[string]string{}
	for name, count := range c.byMetric(operation) {
		metrics[name] = strconv.FormatInt(*count, 10)
	}
	return metrics
}

// rowCounts undoes [RowCounts.metrics]. A count that another writer spells otherwise is 0.
func (info *commitInfo) rowCounts() (c RowCounts) {
	for _, operation := range []string{info.Operation, OperationMerge} {
		for name, count := range c.byMetric(operation) {
			if n, err := strconv.ParseInt(info.Metrics[name], 10, 64); err == nil {
				*count = n
			}
		}
	}
	return c
}
