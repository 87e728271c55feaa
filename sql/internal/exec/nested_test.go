package exec_test

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/sql/internal/querytest"
)

func orders(t *testing.T) *querytest.DB {
	db := querytest.New(t)
	db.Define("orders", 0, `select * from (values
		(1, named_struct('name', 'ann', 'home', named_struct('town', 'york')), array('a', null, 'b'), map('x', array(1, 2))),
		(2, named_struct('name', 'bob', 'home', null), array(), map('x', null, 'y', array(3))),
		(3, null, null, null),
		(4, named_struct('name', 'ann', 'home', named_struct('town', 'hull')), array('b'), map())) v (id, who, tags, marks)`)
	return db
}

func TestFieldsWorkInEveryClause(t *testing.T) {
	db := orders(t)
	db.Want("select who.home.town, orders.who.name, default.orders.who.home.town from orders where marks['x'][1] = 2", "york ann york")
	db.Want("select o.who.name, count(*) from orders o group by who.name having o.who.name < 'c'", "ann 2; bob 1")
	db.Want("select who.home.town from orders o group by o.who.home", "NULL; hull; york")
	db.Want("select who.name from orders group by who order by who.home.town desc, 1", "ann; ann; NULL; bob")
	db.Want("select distinct who.name from orders o order by o.who.name desc", "bob; ann; NULL")
	db.Want("select who w from orders where id in (1, 4) order by w.home.town limit 1", `{"name":"ann","home":{"town":"hull"}}`)
	db.Want("select max(who) w from orders group by id having w.name = 'bob'", `{"name":"bob","home":null}`)
	db.Want("select a.id, b.id from orders a join orders b on a.who.name = b.who.name and a.id < b.id", "1 4")
	db.Want("select id from orders o where exists (select 1 from orders i where i.who.name = o.who.name and i.id > o.id)", "1")
	db.Want("select id from orders where exists (select 1 from (select 'bob' n) i where n = who.name)", "2")
	db.Want("select id, count(*) over (partition by who.name) from orders", "1 2; 2 1; 3 1; 4 2")
	// A table's column comes first, and then a column's field.
	db.Want("select who.id, who.name, who.who.name from orders who where id = 2", "2 bob bob")
}

func TestNestedValuesPassThroughEveryOperator(t *testing.T) {
	db := orders(t)
	db.Want("select tags from orders order by tags desc", `["b"]; ["a",null,"b"]; []; NULL`)
	db.Want("select tags from orders union select array(1) union select array('b')", `NULL; ["1"]; ["a",null,"b"]; ["b"]; []`)
	db.Want("select marks from orders except select map('y', array(3), 'x', null)", `NULL; {"x":[1,2]}; {}`)
	db.Want("select a.id, b.marks from orders a left join orders b on a.tags = b.tags and b.id < 2", `1 {"x":[1,2]}; 2 NULL; 3 NULL; 4 NULL`)
	db.Want("select id from orders where tags in (select array('b'))", "4")
	db.Want("select count(distinct who.home), count(who), min(tags), max(struct(size(tags), id)).col2 from orders", "2 3 [] 1")
	db.Want("select tags, count(*) from orders where id > 3 group by tags with rollup", `NULL 1; ["b"] 1`)
	db.Want("select collect_list(tags), collect_set(who.name), collect_list(marks)[1], collect_list(null) from orders",
		`[["a",null,"b"],[],["b"]] ["ann","bob"] {"x":null,"y":[3]} []`)
	db.Want("select id, (select collect_list(id) from orders i where i.who.name = o.who.name) from orders o", "1 [1,4]; 2 [2]; 3 []; 4 [1,4]")
	db.Want("select id, lag(tags, 1, array('-')) over w, max(tags) over w from orders window w as (order by id rows 1 preceding)",
		`1 ["-"] ["a",null,"b"]; 2 ["a",null,"b"] ["a",null,"b"]; 3 [] []; 4 NULL ["b"]`)
	db.Want(`select id, collect_list(id) over (order by id), collect_set(who.name) over (),
		collect_set(id div 2) over (order by id rows between 1 following and 2 following) from orders`,
		`1 [1] ["ann","bob"] [1]; 2 [1,2] ["ann","bob"] [1,2]; 3 [1,2,3] ["ann","bob"] [2]; 4 [1,2,3,4] ["ann","bob"] []`)
}

func TestGeneratorsMakeRows(t *testing.T) {
	db := orders(t)
	db.Want("select id, pos, val from orders lateral view outer posexplode(tags) t", "1 0 a; 1 1 NULL; 1 2 b; 2 NULL NULL; 3 NULL NULL; 4 0 b")
	db.Want("select id, m.*, n from orders lateral view posexplode(marks) m lateral view outer explode(val) e as n",
		"1 0 x [1,2] 1; 1 0 x [1,2] 2; 2 0 x NULL NULL; 2 1 y [3] 3")
	db.Want("select count(*) from orders lateral view explode(tags) t", "4")
	db.Want("select inline(array(who, null)) from orders where id = 1", `NULL NULL; ann {"town":"york"}`)
	db.Want("select stack(2, 1, 'a', 2.5)", "1.0 a; 2.5 NULL")
	db.Want("select distinct explode(tags) t from orders order by t desc limit 2", "b; a")
	db.Want("select explode(collect_set(who.name)) from orders", "ann; bob")
	db.Want("select a.id, x from orders a join orders b lateral view explode(b.tags) t as x on x = a.tags[0]", "1 a; 4 b; 4 b")
	db.Want("select id from orders o where 'b' in (select explode(tags) from orders i where i.id = o.id)", "1; 4")
	db.Want(`select json_tuple('{"a":1,"":"\\u00e9","a":[1.50, {}]}', 'a', '', null, 'b')`, "[1.5,{}] é NULL NULL")
	db.Want("select parse_url_tuple('http://h/p?a=1&b=2', 'HOST', 'QUERY:b', 'QUERY:c', 'REF', 'host')", "h 2 NULL NULL NULL")
	// The rows that have no tags are gone before WHERE sees them.
	db.Want("select id from orders lateral view explode(tags) t where 4 / (id - 2) > 0", "4")
}

func TestOneRowUnnestsIntoBoundedBatches(t *testing.T) {
	db := querytest.New(t)
	db.Memory = 8 << 20
	db.Define("wide", 0, "select repeat('x', 10000) s, split(space(4999), ' ') parts")
	var rows int64
	err := db.Each(t.Context(), "select * from wide lateral view posexplode(parts) p", func(rec arrow.Record) {
		if first := column.Values[int32](rec.Column(2))[0]; int64(first) != rows || column.Size(rec) > db.Memory/32 {
			t.Fatalf("after %d rows comes position %d, in a batch of %d bytes", rows, first, column.Size(rec))
		}
		rows += rec.NumRows()
	})
	if err != nil || rows != 5000 {
		t.Errorf("%d rows, error %v", rows, err)
	}
}
