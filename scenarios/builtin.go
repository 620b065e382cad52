package scenarios

import (
	"embed"
	"strings"

	"github.com/stampede/stampede/internal/text"
)

//go:embed builtin/*.yaml
var builtIn embed.FS

// Template is a short commented scenario to start from.
//
//go:embed template.yaml
var Template string

// BuiltInNames lists the built-in scenarios alphabetically.
func BuiltInNames() (names []string) {
	files, _ := builtIn.ReadDir("builtin") // embedded, so it cannot fail
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// BuiltIn returns the text of a built-in scenario.
func BuiltIn(name string) (source string, ok bool) {
	name, _ = text.Find(name, BuiltInNames())
	data, err := builtIn.ReadFile("builtin/" + name + ".yaml")
	return string(data), err == nil
}

// BuiltInDescription returns the description of a built-in scenario.
func BuiltInDescription(name string) string {
	source, _ := BuiltIn(name)
	document, err := Read(name, strings.NewReader(source))
	if err != nil {
		return ""
	}
	return document.root.at("description").text
}
