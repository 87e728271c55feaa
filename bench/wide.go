package main

import (
	"slices"
	"strings"
	"time"
)

// The scales of the wide cases: 20,000 and 2,000,000 rows by default.
const smallScale, largeScale = 0.004, 0.4

// What the peers read, for skep's tables in the warehouses of recipes.go.
const (
	duckStaging    = "'staged/staging/*.parquet'"
	polarsStaging  = "pl.scan_parquet('staged/staging/*.parquet')"
	duckRequests   = "read_parquet('requests/t/region=*/*.parquet')"
	polarsRequests = "pl.scan_parquet('requests/t/region=*/*.parquet', hive_partitioning=True)"
)

// The peers are told the types of text, while skep infers them. Left to infer, they take 10 to 30 ms for each file.
const (
	duckTypes = `request_id: 'bigint', seen_at: 'timestamptz', account: 'bigint', path: 'text', agent: 'text',
		status: 'bigint', bytes: 'bigint', seconds: 'double', cached: 'boolean', trace: 'text'`
	polarsTypes = `'request_id': pl.Int64, 'seen_at': pl.String, 'account': pl.Int64, 'path': pl.String, 'agent': pl.String,
		'status': pl.Int64, 'bytes': pl.Int64, 'seconds': pl.Float64, 'cached': pl.Boolean, 'trace': pl.String`
)

func duckCSV(files string) string {
	return "FROM read_csv('" + files + "', auto_detect = false, header = true, columns = {" + duckTypes + ", region: 'text'})"
}

func polarsCSV(files string) string {
	return "pl.scan_csv('" + files + "', schema={" + polarsTypes + `, 'region': pl.String})
		.with_columns(pl.col('seen_at').str.to_datetime('%Y-%m-%d %H:%M:%S%.6fZ', time_zone='UTC'))`
}

// feature is a job of the wide table, with each door through which skep does it.
type feature struct {
	benchCase
	command []string
	sql     string
}

func inputFeatures() []feature {
	reading := func(name, title, input, duckdb, polars string) feature {
		return feature{
			benchCase{Name: name, Title: title, job: job{needs: []string{input}, leaves: inputRows, duckdb: duckdb, polars: polars}},
			load(input, "--partition-by", "region"),
			"create table t partitioned by (region) as select * from read_files('" + input + "')",
		}
	}
	return []feature{
		reading("gzip", "gzip CSV", "input.csv.gz", duckCSV("input.csv.gz"), polarsCSV("input.csv.gz")),
		reading("zstd-in", "zstd JSON Lines", "input.jsonl.zst",
			"FROM read_ndjson('input.jsonl.zst', columns = {"+duckTypes+", region: 'text'})",
			"pl.scan_ndjson('input.jsonl.zst', schema_overrides={'seen_at': pl.Datetime('us', 'UTC')})"),
		reading("files", "CSV files of 200 rows", "parts", duckCSV("parts/*/*.csv"), polarsCSV("parts/*/*.csv")),
		{
			benchCase: benchCase{Name: "incremental", Title: "`--incremental`, 10 new files", job: job{
				needs: []string{"new"}, start: "loaded", check: newFiles,
				duckdb: duckCSV("new/*.csv"), polars: polarsCSV("new/*.csv"),
			}},
			command: load("parts", "new", "--incremental"),
		},
		{
			benchCase: benchCase{Name: "load-data", Title: "`LOAD DATA` of text", job: job{
				needs: []string{"input.tsv"}, start: "text-table",
				duckdb: `SELECT *, 'all' AS region FROM read_csv('input.tsv', auto_detect = false, delim = '\t', nullstr = '\N',
					columns = {` + duckTypes + "})",
				polars: `pl.scan_csv('input.tsv', separator='\t', null_values='\\N', has_header=False, schema={` + polarsTypes + `})
					.with_columns(pl.col('seen_at').str.to_datetime('%Y-%m-%d %H:%M:%S%.6f'), region=pl.lit('all'))`,
			}},
			sql: "load data local inpath 'input.tsv' into table t partition (region = 'all')",
		},
	}
}

func writeFeatures() []feature {
	fromParquet := func(flags ...string) []string {
		return load(append([]string{"input.parquet", "--partition-by", "region"}, flags...)...)
	}
	const create, all = "create table t partitioned by (region) ", " as select * from read_files('input.parquet')"
	return []feature{
		{
			benchCase{Name: "zstd-out", Title: "zstd output", job: job{file: "input.parquet", compression: "zstd", leaves: inputRows}},
			fromParquet("--compression", "zstd"),
			create + "tblproperties ('parquet.compression' = 'zstd')" + all,
		},
		{
			benchCase{Name: "set-where", Title: "Computed columns and a filter", job: job{
				needs:  []string{"input.parquet"},
				duckdb: "SELECT *, seconds * 1000 AS millis, upper(path) AS page FROM 'input.parquet' WHERE status < 400",
				polars: `pl.scan_parquet('input.parquet').filter(pl.col('status') < 400)
					.with_columns(millis=pl.col('seconds') * 1000, page=pl.col('path').str.to_uppercase())`,
			}},
			fromParquet("--set", "millis=seconds * 1000", "--set", "page=upper(path)", "--where", "status < 400"),
			create + "as select *, seconds * 1000 as millis, upper(path) as page from read_files('input.parquet') where status < 400",
		},
		{
			benchCase{Name: "sorted", Title: "A sorted table", job: job{
				needs: []string{"input.parquet"}, leaves: inputRows,
				duckdb: "FROM 'input.parquet' ORDER BY account", polars: "pl.scan_parquet('input.parquet').sort('account')",
			}},
			fromParquet("--property", "skep.sortBy=account"),
			create + "tblproperties ('skep.sortBy' = 'account')" + all,
		},
		{
			benchCase: benchCase{Name: "s3", Title: "S3, 30 ms a request", onS3: true, latency: 30 * time.Millisecond,
				job: job{file: "input.parquet", leaves: inputRows}},
			command: fromParquet(),
		},
		{benchCase: benchCase{Name: "append", Title: "Arrow batches", library: (*trial).prepareAppend, job: job{leaves: inputRows}}},
		{benchCase: benchCase{Name: "scan", Title: "A scan into structs", library: (*trial).prepareScan}},
	}
}

func queryFeatures() []feature {
	inserting := func(name, title, columns, query, duckdb, polars string) feature {
		return feature{
			benchCase: benchCase{Name: name, Title: title, job: job{start: "staged", duckdb: duckdb, polars: polars}},
			sql:       "create table t (" + columns + ") partitioned by (region string); insert overwrite table t " + query,
		}
	}
	const totals = "select account, status, count(*) as requests, max(seconds) as slowest, max(seen_at) as last_seen, region from "
	const byAccount = " group by account, status, region"
	const latest = " qualify row_number() over (partition by account, status, region order by request_id desc) = 1"
	return []feature{
		inserting("join", "`INSERT` from a join", "company string, plan string, "+requestFields,
			"select a.company, a.plan, r.* from staging r join accounts a on r.account = a.account",
			"SELECT a.company, a.plan, r.* FROM "+duckStaging+" r JOIN 'staged/accounts/*.parquet' a USING (account)",
			polarsStaging+".join(pl.scan_parquet('staged/accounts/*.parquet'), on='account')"),
		inserting("group", "`INSERT` from a grouping", "account bigint, status bigint, requests bigint, slowest double, last_seen timestamp",
			totals+"staging"+byAccount, totals+duckStaging+byAccount,
			polarsStaging+`.group_by('account', 'status', 'region').agg(
				requests=pl.len().cast(pl.Int64), slowest=pl.col('seconds').max(), last_seen=pl.col('seen_at').max())`),
		inserting("dedup", "`INSERT` from a de-duplication", requestFields,
			"select * from staging"+latest, "FROM "+duckStaging+latest,
			polarsStaging+".filter(pl.col('request_id') == pl.col('request_id').max().over('account', 'status', 'region'))"),
	}
}

func changeFeatures() []feature {
	const failed = "status = 500" // about 1% of the rows, in every file
	return []feature{
		{
			benchCase{Name: "merge", Title: "`MERGE` or upsert of 2%", job: job{
				needs: []string{"changes.parquet"}, start: "requests",
				duckdb: "SELECT t.* FROM " + duckRequests + ` t ANTI JOIN 'changes.parquet' USING (request_id)
					UNION ALL BY NAME FROM 'changes.parquet'`,
				polars: "replaced(" + polarsRequests + ", pl.scan_parquet('changes.parquet'), 'request_id')",
			}},
			load("changes.parquet", "--upsert", "request_id"),
			`merge into t using read_files('changes.parquet') s on t.request_id = s.request_id
				when matched then update set * when not matched then insert *`,
		},
		{
			benchCase: benchCase{Name: "update", Title: "`UPDATE` of 1%", job: job{
				start:  "requests",
				duckdb: "SELECT * REPLACE (if(" + failed + ", 0, bytes) AS bytes) FROM " + duckRequests,
				polars: polarsRequests + ".with_columns(bytes=pl.when(pl.col('status') == 500).then(0).otherwise('bytes'))",
			}},
			sql: "update t set bytes = 0 where " + failed,
		},
		{
			benchCase: benchCase{Name: "delete", Title: "`DELETE` of 1%", job: job{
				start:  "requests",
				duckdb: "FROM " + duckRequests + " WHERE NOT " + failed, polars: polarsRequests + ".filter(pl.col('status') != 500)",
			}},
			sql: "delete from t where " + failed,
		},
		{
			benchCase: benchCase{Name: "optimize", Title: "`OPTIMIZE` after 50 loads", job: job{
				start: "small-files", leaves: inputRows,
				duckdb: "FROM 'small-files/t/region=*/*.parquet'",
				polars: "pl.scan_parquet('small-files/t/region=*/*.parquet', hive_partitioning=True)",
			}},
			sql: "optimize t",
		},
		{
			benchCase: benchCase{Name: "vacuum", Title: "`VACUUM` after that", job: job{start: "optimized", leaves: inputRows, check: storedFiles}},
			sql:       "vacuum t retain 0 hours",
		},
		{
			benchCase: benchCase{Name: "convert", Title: "`CONVERT` of files of 1,000 rows", job: job{
				start: "hive", leaves: inputRows, check: skepsFiles,
				duckdb: `SELECT file_name, path_in_schema, num_values, stats_min_value, stats_max_value, stats_null_count, 'all' AS region
					FROM parquet_metadata('hive/t/*/*.parquet')`,
			}},
			sql: "convert to delta t",
		},
	}
}

// wideCases has each feature through each of its doors, at each size.
func wideCases() (cases []benchCase) {
	for _, size := range []struct {
		name  string
		scale float64
	}{{"small", smallScale}, {"large", largeScale}} {
		for _, f := range slices.Concat(inputFeatures(), writeFeatures(), queryFeatures(), changeFeatures()) {
			add := func(door string, args []string) {
				bc := f.benchCase
				bc.Name, bc.Door, bc.skep = "wide-"+size.name+"-"+f.Name+"-"+strings.ToLower(door), door, args
				bc.Kind, bc.script, bc.keys, bc.Partitions, bc.scale = wideJob, "weblog.py", "region", 40, size.scale
				if bc.check != storedFiles { // unlink is told the files, so it is a floor and no rival
					bc.Target = 1
				}
				cases = append(cases, bc)
			}
			if f.command != nil {
				add("command", f.command)
			}
			if f.sql != "" {
				add("SQL", sql(f.sql))
			}
			if f.library != nil {
				add("library", nil)
			}
		}
	}
	return cases
}
