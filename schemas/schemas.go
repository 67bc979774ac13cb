// Package schemas embeds the JSON Schemas of a study and of each built-in kind. They are the only home
// of the options' defaults and documentation.
package schemas

import "embed"

// Files holds frame.json (a spec around its stages), common.json (what kinds share), one schema per kind,
// and two that scripts/generate.sh writes: settings.json (those of a config) and study.json (for editors).
//
//go:embed *.json
var Files embed.FS
