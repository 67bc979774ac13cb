// Command runner runs studies: it takes a request trace to the LLM-serving configuration that meets an
// SLO at least cost.
package main

import (
	"github.com/studyrunner/studyrunner/cli"
	"github.com/studyrunner/studyrunner/stages"
)

func main() { cli.Main(stages.All()) }
