package main

import "github.com/spf13/pflag"

// addTableFlags adds the flags that define a new table, or change one that exists.
func (f *loadFlags) addTableFlags(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringArrayVar(&o.PartitionBy, "partition-by", nil, "partition a new table by `KEYS`: a,b or NAME=EXPRESSION")
	flags.BoolVar(&o.Write.AddColumns, "add-columns", false, "add the columns that the table lacks, in the same commit")
	flags.BoolVar(&o.Widen, "widen", false, "change the type of a column that cannot hold a value, in the same commit")
	flags.StringArrayVar(&f.properties, "property", nil, "set the table property `KEY=VALUE`, such as parquet.compression=zstd (repeatable)")
}
