package exec

import "testing"

// DivideEarly has small inputs use shards, until the end of a test that is not parallel.
func DivideEarly(t *testing.T) {
	keys, rows := cachedKeys, pieceRows
	cachedKeys, pieceRows = 50, 300
	t.Cleanup(func() { cachedKeys, pieceRows = keys, rows })
}
