package recorded

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/workload/datafile"
)

// role is what a column or field says of a request.
type role int

const (
	timeRole role = iota
	dateRole
	keyRole
	// queryRole is the part of a URL after ?, where the key's field lacks it.
	queryRole
	// countRole is how many requests a table's row stands for.
	countRole
	hostRole
	clientRole
	opRole
	statusRole
	cacheRole
	// loadRole is the backend's time, and tookRole the whole request's.
	loadRole
	tookRole
	ttlRole
	roleCount
)

// roles has each role's setting, if it has one, and its usual names, folded, the likeliest first.
var roles = [roleCount]struct {
	setting string
	names   []string
}{
	timeRole: {"time_field", strings.Fields("msec startutc timestamp ts time datetime timeiso8601 timelocal starttime edgestarttimestamp " +
		"optime eventtime unixtime epoch clocktime t at when date")},
	dateRole: {"", strings.Fields("date")},
	keyRole: {"key_field", strings.Fields("key cachekey keyname requesturi request uri url requestpath clientrequesturi requesturl urloriginal " +
		"path csuristem target objid objectid object item itemid")},
	queryRole:  {"", strings.Fields("args querystring csuriquery urlquery requestquery query")},
	countRole:  {"count_field", strings.Fields("opcount requestcount count requests")},
	hostRole:   {"host_field", strings.Fields("requesthost httphost clientrequesthost vhost servername")},
	clientRole: {"", strings.Fields("client clientid")},
	opRole:     {"op_field", strings.Fields("op operation cmd command method requestmethod httpmethod clientrequestmethod csmethod verb action type")},
	statusRole: {"", strings.Fields("status statuscode code scstatus")},
	cacheRole: {"cache_field", strings.Fields("upstreamcachestatus cachestatus cachecachestatus cache xcache xcachestatus ucs cs " +
		"xedgeresulttype varnishhitmiss hitmiss cachehit hit")},
	loadRole: {"latency_field", strings.Fields("upstreamresponsetime urt upstreamtime upstreamlatency upstreamduration originduration " +
		"originresponseduration origintime backendtime backendlatency loadtime")},
	tookRole: {"", strings.Fields("requesttime rt latency duration responsetime timetaken elapsed took")},
	ttlRole:  {"ttl_field", strings.Fields("ttl")},
}

// fold drops the letter case and punctuation in which spellings of a name differ.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// leafOf is the last part of a dotted path.
func leafOf(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// likeness ranks a name among a role's usual ones, lowest best; -1 is not one of them.
func likeness(r role, name string) int {
	usual := roles[r].names
	whole, leaf := fold(name), fold(leafOf(name))
	for round, folded := range []string{whole, leaf} {
		// A header's name says nothing of the request, unless it is the cache's verdict.
		if round == 1 && strings.Count(name, ".") > 1 && (r == keyRole || r == timeRole) || round == 1 && r == dateRole {
			break
		}
		rank := slices.IndexFunc(usual, func(known string) bool {
			suffix, ok := strings.CutPrefix(folded, known)
			if !ok || suffix == "" || len(known) < 2 {
				return ok && suffix == ""
			}
			unit, _ := datafile.ParseUnit(suffix)
			return (unit.Dimension == datafile.Seconds || suffix == "utc") && (r == timeRole || r >= loadRole)
		})
		if rank >= 0 {
			return round*len(usual) + rank
		}
	}
	return -1
}

// guessField returns the position of the name that best suits a role, or -1.
func guessField(r role, names []string) int {
	best, bestRank := -1, 0
	for i, name := range names {
		if rank := likeness(r, name); rank >= 0 && (best < 0 || rank < bestRank) {
			best, bestRank = i, rank
		}
	}
	return best
}

func isKnownName(name string) bool {
	for r := range roleCount {
		if len(name) < 100 && likeness(r, name) >= 0 {
			return true
		}
	}
	return slices.Contains([]string{"value", "rate", "rps"}, fold(name))
}

// findField returns the position of a name that the user typed, or of a number from 1.
func (in *input) findField(setting, typed string, names []string) (int, error) {
	i := slices.Index(names, typed)
	if i < 0 && fold(typed) != "" {
		i = slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(typed) })
	}
	if position, err := strconv.Atoi(typed); i < 0 && err == nil && position >= 1 && position <= len(names) {
		i = position - 1
	}
	if i < 0 {
		return -1, in.Faultf(0, "%s: there is no %s; %s", in.Option(setting, ""), text.Quote(typed), listFields(names))
	}
	return i, nil
}

// listFields says what there is to choose from. A row with no known name may be
// data and not a header, so it is not shown.
func listFields(names []string) string {
	if !slices.ContainsFunc(names, isKnownName) {
		return "give a position from 1 to " + strconv.Itoa(len(names))
	}
	return "it has " + quoteSome(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" }))
}

func quoteSome(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, text.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, strconv.Itoa(len(names)-most)+" more")
	}
	return text.Join(quoted, "and")
}
