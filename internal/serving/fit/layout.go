package fit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// layoutPattern matches one pool as InferenceX writes it, such as "decode 2x(tp8 ep8 dpa=True)".
var layoutPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(prefill|decode) (\d{1,6})x\(tp(\d{1,6})(?: ep(\d{1,6}))?(?: dpa=(true|false))?\)`)
})

// withLayout replaces a config's pools by those that its cell layout describes, if it has one.
func withLayout(config table.Record) (table.Record, error) {
	layout := config.Get("layout").String()
	pools := layoutPattern().FindAllStringSubmatch(layout, -1)
	if pools == nil {
		return config, nil
	}
	if len(pools) != 2 || strings.EqualFold(pools[0][1], pools[1][1]) {
		return nil, fmt.Errorf("its layout %q does not have one prefill pool and one decode pool", layout)
	}
	config = slices.Clone(config)
	for _, pool := range pools {
		prefix := ""
		if strings.EqualFold(pool[1], "decode") {
			prefix = "decode_"
		}
		replicas, _ := strconv.Atoi(pool[2])
		tp, _ := strconv.Atoi(pool[3])
		ep, _ := strconv.Atoi(pool[4])
		dp := 1
		if dataParallel, _ := strconv.ParseBool(pool[5]); dataParallel {
			tp, dp = 1, tp
		}
		config.Set(prefix+"replicas", table.IntValue(replicas))
		config.Set(prefix+"tp", table.IntValue(tp))
		config.Set(prefix+"dp", table.IntValue(dp))
		config.Set(prefix+"expert_parallel", table.BoolValue(ep > 1))
	}
	return config, nil
}
