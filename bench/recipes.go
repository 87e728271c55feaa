package main

import "fmt"

const (
	ordersColumns = `(order_id bigint, placed_at timestamp, customer_id bigint, product string, quantity int, price double,
		note string) partitioned by (shop int)`
	requestFields = `request_id bigint, seen_at timestamp, account bigint, path string, agent string, status bigint,
		bytes bigint, seconds double, cached boolean, trace string`
	requestColumns = "(" + requestFields + ") partitioned by (region string)"

	partFolders = 50 // as in weblog.py
)

// recipes has the inputs that a dataset's script does not make by itself. Those with no ending are warehouses.
var recipes = map[string]recipe{
	"one-table": {skep: [][]string{sql("create table t (id int) partitioned by (day string)")}},

	"staged-orders": {needs: []string{"input.parquet"}, skep: [][]string{
		{"load", "staging", "input.parquet"}, sql("create table t " + ordersColumns),
	}},
	"orders": {needs: []string{inputRows}, skep: [][]string{load(inputRows, "--partition-by", "shop")}},
	"orders-with-vectors": {copies: "orders", skep: [][]string{
		sql("alter table t set tblproperties ('delta.enableDeletionVectors' = 'true')"),
	}},
	"upsert.parquet": {needs: []string{inputRows}, python: []string{"upsert.py", "changes", inputRows, "upsert.parquet"}},
	"upserted.arrow": {
		needs:  []string{"upsert.parquet"},
		python: []string{"upsert.py", "result", inputRows, "upsert.parquet", "upserted.arrow"},
	},

	"empty":    {skep: [][]string{sql("create table t " + requestColumns)}},
	"requests": {needs: []string{inputRows}, skep: [][]string{load(inputRows, "--partition-by", "region")}},
	"staged": {needs: []string{inputRows, "accounts.parquet"}, skep: [][]string{
		{"load", "staging", inputRows}, {"load", "accounts", "accounts.parquet"},
	}},
	"text-table": {skep: [][]string{sql("create table t " + requestColumns + " row format delimited fields terminated by '\\t'")}},
	"loaded":     {needs: []string{"parts"}, skep: [][]string{load("parts", "--incremental", "--partition-by", "region")}},
	"small-files": {needs: []string{"parts"}, copies: "empty", skep: func() (loads [][]string) {
		for folder := range partFolders {
			loads = append(loads, load(fmt.Sprintf("parts/%02d", folder)))
		}
		return loads
	}()},
	"optimized": {copies: "small-files", skep: [][]string{sql("optimize t")}},
	"hive":      {needs: []string{"hive/t"}, skep: [][]string{sql("create external table t " + requestColumns)}},
}
