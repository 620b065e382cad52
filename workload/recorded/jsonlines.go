package recorded

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/stampede/stampede/workload/datafile"
)

// jsonLayout is one JSON object a line. A field's name is its path, with dots.
type jsonLayout struct {
	parser  fastjson.Parser
	fields  []string
	paths   [][]string
	samples [][][]byte

	cells   [][]byte
	scratch []byte
}

var errBrokenJSON = errors.New("it is not valid JSON")

func newJSONLayout(head []datafile.Line) *jsonLayout {
	j := &jsonLayout{}
	positions := map[string]int{}
	for _, line := range head {
		if object, err := j.parse(line.Text); err == nil {
			j.learn(object, nil, positions)
		}
	}
	j.cells = make([][]byte, len(j.fields))
	return j
}

// learn lists the fields in a value, with samples.
func (j *jsonLayout) learn(value *fastjson.Value, path []string, positions map[string]int) {
	const deepest, mostFields = 8, 2000
	if object := value.GetObject(); object != nil {
		object.Visit(func(key []byte, inner *fastjson.Value) {
			if len(path) < deepest {
				j.learn(inner, append(slices.Clip(path), string(key)), positions)
			}
		})
		return
	}
	name := strings.Join(path, ".")
	i, known := positions[name]
	if !known && len(j.fields) == mostFields {
		return
	} else if !known {
		i, positions[name] = len(j.fields), len(j.fields)
		j.fields, j.paths, j.samples = append(j.fields, name), append(j.paths, path), append(j.samples, nil)
	}
	j.samples[i] = append(j.samples[i], bytes.Clone(j.text(value)))
}

// parse also takes the lines of an array that has an object on each.
func (j *jsonLayout) parse(line []byte) (*fastjson.Value, error) {
	line = bytes.TrimRight(bytes.TrimLeft(line, "[ \t"), ",] \t")
	if len(line) == 0 || line[0] != '{' {
		return nil, errUnrelated
	}
	j.scratch = j.scratch[:0]
	object, err := j.parser.ParseBytes(line)
	if err != nil {
		return nil, errBrokenJSON
	}
	return object, nil
}

// text is a value as a cell. Of a list, as Go programs log headers, it is the first item.
func (j *jsonLayout) text(value *fastjson.Value) []byte {
	if items := value.GetArray(); len(items) > 0 {
		value = items[0]
	}
	if value == nil {
		return nil
	}
	switch value.Type() {
	case fastjson.TypeString:
		return value.GetStringBytes()
	case fastjson.TypeNumber, fastjson.TypeTrue, fastjson.TypeFalse:
		start := len(j.scratch)
		j.scratch = value.MarshalTo(j.scratch)
		return j.scratch[start:]
	default:
		return nil
	}
}

func (j *jsonLayout) names() []string           { return j.fields }
func (j *jsonLayout) sample(field int) [][]byte { return j.samples[field] }

func (j *jsonLayout) split(line []byte, wanted []int) ([][]byte, error) {
	object, err := j.parse(line)
	if err != nil {
		return nil, err
	}
	for _, i := range wanted {
		j.cells[i] = j.text(object.Get(j.paths[i]...))
	}
	return j.cells, nil
}
