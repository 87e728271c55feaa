package javatime

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/skeplake/skep/internal/data/zone"
)

// shortIDs are the three-letter zones that Java has besides those of the IANA database.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix",
	"PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// abbreviations are the zone names that Parse reads, with their hours east of UTC.
var abbreviations = map[string]int{
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
	"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "HKT": 8, "SGT": 8, "AEST": 10, "AEDT": 11,
}

// Zone finds a time zone such as Europe/Paris, PST or GMT+8. Java would take an unknown one for GMT.
func Zone(name string) (*time.Location, error) {
	if offset, rest, ok := cutOffset(name); ok && rest == "" {
		return time.FixedZone(name, offset), nil
	}
	if found, ok := zone.Named(cmp.Or(shortIDs[name], name)); ok {
		return found, nil
	}
	return nil, fmt.Errorf("there is no time zone %.60q; use a name such as America/New_York, or GMT+8", name)
}

func cutZone(text string) (offset int, rest string, ok bool) {
	rest = strings.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	if hours, ok := abbreviations[text[:len(text)-len(rest)]]; ok {
		return hours * 3600, rest, true
	}
	return cutOffset(text)
}

// cutOffset reads Z, UTC, GMT or an offset such as +8, -0530 or GMT+05:30.
func cutOffset(text string) (seconds int, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(text, "Z"); ok {
		return 0, rest, true
	}
	if rest, ok = strings.CutPrefix(text, "GMT"); !ok {
		rest, ok = strings.CutPrefix(text, "UTC")
	}
	if rest == "" || rest[0] != '+' && rest[0] != '-' {
		return 0, rest, ok
	}
	sign := 1
	if rest[0] == '-' {
		sign = -1
	}
	hours, digits, rest := cutDigits(rest[1:], 4)
	minutes := 0
	if digits > 2 {
		hours, minutes = hours/100, hours%100
	} else if after, found := strings.CutPrefix(rest, ":"); found {
		minutes, digits, rest = cutDigits(after, 2)
	}
	return sign * (hours*3600 + minutes*60), rest, digits > 0 && hours < 24 && minutes < 60
}
