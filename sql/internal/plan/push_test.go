package plan_test

import (
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/partition"
)

func TestOnlyNeededPartitionsAreRead(t *testing.T) {
	db := sample(t)
	const all = "/0 d1/8 d1/9 d2/9"
	for query, want := range map[string]string{
		"select * from visits where dt = 'd1'":                                                                         "d1/8 d1/9",
		"select * from visits where dt is null":                                                                        "/0",
		"select * from visits where upper(dt) || hr like 'D_9' and uid > 0":                                            "d1/9 d2/9",
		"select * from visits where hr = 8 and uid = 1 or dt = 'd2' and uid = 2":                                       "d1/8 d2/9",
		"select * from visits where hr = 8 or uid = 1":                                                                 all,
		"select * from visits where hr > rand() * 20":                                                                  all,
		"select * from visits where 16 / hr = 2":                                                                       "/0 d1/8",
		"select * from (select hr + 1 h from visits order by uid) s where h = 9":                                       "d1/8",
		"select hr, count(*) from visits group by hr having hr = 8":                                                    "d1/8",
		"select * from (select distinct dt from visits) s where dt > 'd1'":                                             "d2/9",
		"select * from (select * from visits limit 2) s where hr = 8":                                                  all,
		"select * from (select hr, rank() over (partition by hr order by uid) from visits) s where hr = 8":             "d1/8",
		"select * from (select hr, rank() over (partition by dt order by uid) from visits) s where hr = 8":             all,
		"select * from (select hr, 'a' k from visits union all select hr, 'b' from visits) s where hr = 8 and k = 'b'": " | d1/8",
		"select * from visits lateral view explode(array(uid)) v as u where hr = 8 and u = 1":                          "d1/8",
		"select 1 from visits a join visits b on a.dt = b.dt where a.dt = 'd2'":                                        "d2/9 | d2/9",
		"select 1 from visits a left join visits b on a.dt = b.dt where a.dt = 'd2'":                                   "d2/9 | d2/9",
		"select 1 from visits a left join visits b on a.uid = b.uid and a.hr = 8 and b.hr = 0":                         all + " | /0",
		"select 1 from visits a left join visits b on a.uid = b.uid where b.dt is null":                                all + " | " + all,
		"select 1 from visits a full join visits b on a.uid = b.uid where a.hr = 8":                                    "d1/8 | " + all,
		"select 1 from (select * from visits where hr = 8) a join visits b on a.hr = b.hr":                             "d1/8 | d1/8",
		"select 1 from visits where hr = 8 and hr in (select hr from visits)":                                          "d1/8 | d1/8",
	} {
		p, err := db.Plan(query)
		if err != nil {
			t.Fatal(query, err)
		}
		var scans []string
		for _, read := range p.Reads() {
			var kept []string
			for _, key := range read.Table.Keys() {
				if read.Where.MayMatchKey(read.Table.PartitionSpec(), key) {
					kept = append(kept, strings.Join(key, "/"))
				}
			}
			scans = append(scans, strings.Join(kept, " "))
		}
		if got := strings.Join(scans, " | "); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
		}
	}
}

func TestReadSetAnswersForPartitionsThatDoNotExistYet(t *testing.T) {
	p, err := sample(t).Plan("select * from visits where dt >= 'd2' and uid = 1")
	if err != nil {
		t.Fatal(err)
	}
	where, spec := p.Reads()[0].Where, p.Reads()[0].Table.PartitionSpec()
	if !where.MayMatchKey(spec, partition.Key{"d3", "1"}) || where.MayMatchKey(spec, partition.Key{"d0", "1"}) {
		t.Error("want d3 kept and d0 not")
	}
}

func TestMovingAConditionNeitherAddsNorHidesAnError(t *testing.T) {
	db := sample(t)
	db.Want("select name from (select * from users where uid <> 0) s where 2 / uid = 1", "bob")
	db.Want("select name from users where 2 / uid = 1 and uid <> 0", "bob")
	db.Want("select name from users where uid = 0 or 2 / uid = 1", "bob; cy")
	db.Want("select c from (select cast(code as int) c from users where code rlike '^[0-9]+$') s where c > 1", "7")
	db.Want("select name from users u join visits v on u.uid = v.uid and dt = 'd2' where cast(code as int) = 7", "ann")
	db.Want("select count(code) from visits v left join users u on u.uid = v.uid and cast(code as int) = 7 where dt = 'd2'", "1")
	db.Want("select uid from users group by uid having max(name) < 'c' and 2 / uid = 1", "2")
	db.Want("select name from users where uid in (select uid from visits) and 2 / uid = 1", "bob")
	db.Want("select uid from visits where uid < 3 and 16 / hr = 2", "1")
	if rows, err := db.Rows("select uid from visits where 16 / hr = 2"); err == nil {
		t.Errorf("a division by a key of zero gave %q", rows)
	}
}

func TestConditionsStayAboveWhatTheyWouldChange(t *testing.T) {
	db := sample(t)
	db.Numbers("numbers", 2000)
	db.Want("select * from (select count(*) from users) s where 1 = 0", "")
	db.Want("select count(*) from (select rand() r from numbers) s where r < 0.5 and r >= 0.5", "0")
	db.Want("select max(r) < 0.5 from (select rand() r from numbers) s where r < 0.5", "true")
	db.Want("select * from (select uid, row_number() over (order by uid) rn from users) s where uid = 2", "2 3")
	db.Want("select * from (select dt, count(*) from visits group by dt with rollup) s where dt is null", "NULL 1; NULL 4")
	db.Want("select name, one from users u left join (select uid, 1 one from visits) v on u.uid = v.uid where one is null", "cy NULL")
}

func TestExplainShowsStepsColumnsAndPartitions(t *testing.T) {
	p, err := sample(t).Plan(`select name, count(*) n from users u, visits v
		where u.uid = v.uid and dt = 'd1' and name <> 'x' group by name order by n desc limit 3`)
	if err != nil {
		t.Fatal(err)
	}
	const want = `Limit: 3
  Top 3: count(*) DESC
    Aggregate: count(*) by name
      Hash join (inner) on uid = uid
        Filter: name <> 'x'
          Scan users: uid, name
        Scan visits: uid
          reads 2 of 4 partitions
            dt=d1/hr=8
            dt=d1/hr=9`
	if got := strings.Join(p.Explain(), "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
