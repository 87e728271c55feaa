package expr

import (
	"encoding/binary"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func lower(dst []byte, str string) []byte { return changeCase(dst, str, 'A', cases.Lower) }
func upper(dst []byte, str string) []byte { return changeCase(dst, str, 'a', cases.Upper) }

// changeCase flips the 26 letters from first on. Other scripts take Unicode's full rules, as in Java: ß becomes SS.
func changeCase(dst []byte, str string, first byte, caser func(language.Tag, ...cases.Option) cases.Caser) []byte {
	start := len(dst)
	dst = append(dst, str...)
	const ones, signs = 0x0101010101010101, 0x8080808080808080
	dst = append(dst, "padding"...) // for whole words
	for i := start; i < start+len(str); i += 8 {
		word := binary.LittleEndian.Uint64(dst[i:])
		if word&signs != 0 {
			return append(dst[:start], caser(language.Und).String(str)...)
		}
		fromFirst, pastLast := word+ones*uint64(0x80-first), word+ones*uint64(0x80-first-26)
		binary.LittleEndian.PutUint64(dst[i:], word^(fromFirst&^pastLast&signs)>>2)
	}
	return dst[:start+len(str)]
}
