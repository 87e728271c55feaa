package jsonpath

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestScanAgreesWithOtherParsers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var value func(depth int) string
	value = func(depth int) string {
		if depth == 0 || random.IntN(4) == 0 {
			return pick("0", "-12", "1.5e+3", "2E7", "true", "false", "null", `""`, `"é"`, `"\n\u00e9\\"`, "[]", "{ }")
		}
		isObject := random.IntN(4) > 0
		var members []string
		for range 1 + random.IntN(3) {
			key := ""
			if isObject {
				key = pick(`"a"`, `"b" `, `"\u0061"`, `"ab"`) + ":"
			}
			members = append(members, key+pick("", " ", "\n\t")+value(depth-1))
		}
		if isObject {
			return "{" + strings.Join(members, pick(",", " , ")) + "}"
		}
		return "[" + strings.Join(members, ",") + "]"
	}
	for range 20_000 {
		document := value(3)
		if at := random.IntN(len(document)); random.IntN(2) == 0 {
			document = document[:at] + pick("", ",", `"`, `\`, "0", "-", ".", "e", "}", "]", "\x00", " ") + document[at+random.IntN(2):]
		}
		path, _ := Compile(pick("$.a", "$.a.b", "$.b.a.a"))
		found, rest, ok := scan(document, path)
		if ok != json.Valid([]byte(document)) {
			t.Fatalf("%q: valid is %v", document, ok)
		}
		if got, want := walk(gjson.Parse(found), rest), walk(gjson.Parse(document), path); ok && got.Raw != want.Raw {
			t.Fatalf("%v in %q: got %q, want %q", path, document, got.Raw, want.Raw)
		}
	}
}
