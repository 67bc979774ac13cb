package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  runner version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			a.sayf("runner %s (%s, %s/%s, build %s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, pipeline.Build())
		},
	}
}
