package writer

// partition is the state of one partition.
type partition struct {
	// The rows that wait for a row group, oldest first: in the spill file, in fragments in memory, and in blocks.
	// The first and the last are lists that are linked from their ends.
	lastSpilled int64
	fragments   []fragment
	lastSegment linkRef
	waiting     amount // all three
	inBlocks    amount

	key         Key
	dir         string
	latestBlock int  // the number of the newest that has some of its rows
	wasLarge    bool // it has been in [Writer.large]
	keptOpen    bool
	finished    bool          // its latest task closes its file
	lastJob     chan struct{} // closed when its latest task is done
	sink                      // belongs to the task whose turn it is
}

// isDone reports that all its rows so far are on their way into closed files.
func (p *partition) isDone() bool { return p.finished && p.waiting.rows == 0 }
