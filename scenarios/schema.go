package scenarios

import "encoding/json"

// schema is the part of JSON Schema (draft 7) that forms need.
type schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Title       string   `json:"title,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Examples    []string `json:"examples,omitempty"`
	AnyOf       []schema `json:"anyOf,omitempty"`
	Items       *schema  `json:"items,omitempty"`

	Properties           map[string]schema `json:"properties,omitempty"`
	PatternProperties    map[string]schema `json:"patternProperties,omitempty"`
	AdditionalProperties *bool             `json:"additionalProperties,omitempty"`
	Required             []string          `json:"required,omitempty"`
	Definitions          map[string]schema `json:"definitions,omitempty"`
}

// Schema returns a JSON Schema of scenario files, for completion in editors.
func Schema() ([]byte, error) {
	root := fileForm.schema
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "stampede scenario"
	root.Definitions = map[string]schema{"latency": latencyForm().schema}
	return json.MarshalIndent(root, "", "  ")
}
