module github.com/stampede/stampede

go 1.26.0

require (
	github.com/agnivade/levenshtein v1.2.2
	github.com/xhit/go-str2duration/v2 v2.2.0
	go.yaml.in/yaml/v4 v4.0.0
	golang.org/x/text v0.44.0
	gonum.org/v1/gonum v0.17.0
	pgregory.net/rapid v1.3.0
)
