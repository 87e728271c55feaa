package table_test

import (
	"context"
	"fmt"
	"time"

	"github.com/skeplake/skep/table"
)

// A service shares one stream among its handlers, each of which answers once its row is durable.
func Example_service() {
	ctx := context.Background()
	location, remove := tempDir()
	defer remove()

	type Click struct {
		At   time.Time
		Page string
	}
	schema, err := table.SchemaOf[Click]()
	check(err)
	clicks, err := table.OpenOrCreate(ctx, location, table.Definition{Schema: schema, PartitionBy: []string{"day=to_date(at)"}})
	check(err)
	stream, err := table.NewStream[Click](ctx, clicks, table.StreamOptions{MaxAge: time.Second, Upkeep: table.Upkeep{Merge: true}})
	check(err)

	receipt, err := stream.Write(ctx, Click{At: time.Now(), Page: "/"}) // from any number of goroutines
	check(err)
	version, err := receipt.Wait(ctx) // the row is now durable
	check(err)
	check(stream.Close(ctx))

	fmt.Println("in version", version)
	// Output: in version 1
}
