package recorded

import (
	"bytes"
	"errors"
	"slices"

	"github.com/stampede/stampede/workload/datafile"
)

// jsonLayout is one JSON object a line. A field's name is its path, with dots.
//
// Most of a line is of no use, so it is scanned and not parsed: a value that is
// not wanted need only have its quotes and brackets closed.
type jsonLayout struct {
	root    jsonNode
	fields  []string
	samples [][][]byte
	cells   [][]byte
	// room is how many more nodes may be learnt; it is 0 after the file's head.
	room int
	// pruned says that the nodes that are not wanted are gone.
	pruned bool
}

// jsonNode is a member that some line's object had.
type jsonNode struct {
	key, path string
	// field is the position of its own value, or -1 if it has only been an object.
	field    int
	children []*jsonNode
}

var errBrokenJSON = errors.New("it is not valid JSON")

func newJSONLayout(head []datafile.Line) *jsonLayout {
	const mostNodes = 2000
	j := &jsonLayout{room: mostNodes}
	for _, line := range head {
		if j.scan(line.Text) != nil {
			continue
		}
		for i, cell := range j.cells {
			if cell != nil {
				j.samples[i] = append(j.samples[i], cell)
			}
		}
	}
	j.room = 0
	return j
}

func (j *jsonLayout) names() []string           { return j.fields }
func (j *jsonLayout) sample(field int) [][]byte { return j.samples[field] }

func (j *jsonLayout) split(line []byte, wanted []int) ([][]byte, error) {
	if !j.pruned {
		j.root.prune(wanted)
		j.cells, j.pruned = j.cells[:slices.Max(wanted)+1], true
	}
	if err := j.scan(line); err != nil {
		return nil, err
	}
	return j.cells, nil
}

// prune keeps the nodes that lead to a wanted field, and reports whether none is left.
func (n *jsonNode) prune(wanted []int) bool {
	if !slices.Contains(wanted, n.field) {
		n.field = -1
	}
	n.children = slices.DeleteFunc(n.children, func(child *jsonNode) bool { return child.prune(wanted) })
	return n.field < 0 && len(n.children) == 0
}

// scan fills the cells. It also takes the lines of an array that has an object on each.
func (j *jsonLayout) scan(line []byte) error {
	if line[0] != '{' {
		if line = bytes.TrimLeft(line, "[ \t"); len(line) == 0 || line[0] != '{' {
			return errUnrelated
		}
	}
	clear(j.cells)
	if end := j.scanObject(line, 0, &j.root); end < 0 || end < len(line) && len(bytes.TrimLeft(line[end:], ",] \t")) > 0 {
		return errBrokenJSON
	}
	return nil
}

// scanObject returns the end of the object that starts at s[at], or -1.
func (j *jsonLayout) scanObject(s []byte, at int, object *jsonNode) int {
	if at = skipBlanks(s, at+1); byteAt(s, at) == '}' {
		return at + 1
	}
	for byteAt(s, at) == '"' {
		end := stringEnd(s, at)
		if end < 0 {
			break
		}
		member := j.member(object, s[at+1:end-1])
		if at = skipBlanks(s, end); byteAt(s, at) != ':' {
			break
		}
		if at = skipBlanks(s, at+1); member != nil && byteAt(s, at) == '{' {
			end = j.scanObject(s, at, member)
		} else if end = valueEnd(s, at); member != nil && end >= 0 {
			j.keep(member, s[at:end])
		}
		if end < 0 {
			break
		}
		if at = skipBlanks(s, end); byteAt(s, at) == '}' {
			return at + 1
		} else if byteAt(s, at) != ',' {
			break
		}
		at = skipBlanks(s, at+1)
	}
	return -1
}

// member returns an object's node for a key, or nil if it is not wanted.
func (j *jsonLayout) member(object *jsonNode, key []byte) *jsonNode {
	const longestPath = 200
	for _, child := range object.children {
		if child.key == string(key) {
			return child
		}
	}
	if j.room == 0 || len(object.path)+len(key) > longestPath {
		return nil
	}
	child := &jsonNode{key: string(key), path: string(key), field: -1}
	if object != &j.root {
		child.path = object.path + "." + child.key
	}
	object.children, j.room = append(object.children, child), j.room-1
	return child
}

func (j *jsonLayout) keep(member *jsonNode, value []byte) {
	if member.field < 0 {
		if j.pruned {
			return
		}
		if member.field = slices.Index(j.fields, member.path); member.field < 0 {
			member.field = len(j.fields)
			j.fields, j.samples, j.cells = append(j.fields, member.path), append(j.samples, nil), append(j.cells, nil)
		}
	}
	j.cells[member.field] = jsonText(value)
}
