package trace

import (
	"cmp"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The columns that a WEKA trace's requests get from their conversation and their sub-agent.
const (
	wekaConversation = tabular.Outer + "id"
	wekaScope        = tabular.Outer + "hash_id_scope"
	wekaAgent        = tabular.Group + "agent_id"
	wekaAgentStart   = tabular.Group + "t"
)

// adjustWEKA keeps the block ids of conversations apart, and makes each sub-agent a session of its own.
func adjustWEKA(p *Part, options Options) error {
	t := withThinkTimes(p.Table, "think_time", cmp.Or(options.TimeUnit, time.Second))
	conversations, scopes, blocks := t.Column(wekaConversation), t.Column(wekaScope), t.Column(colBlocks)
	agents, agentStarts, arrivals := t.Column(wekaAgent), t.Column(wekaAgentStart), t.Column(colArrival).Ints
	sessions := make([]string, t.Len())
	var offset int64 // of the current sub-agent's times
	for row := range sessions {
		sessions[row] = conversations.Str(row)
		if row == 0 || conversations.Str(row) != conversations.Str(row-1) {
			p.separateClocks++
		}
		if blocks != nil && (scopes == nil || scopes.Str(row) != "global") {
			scope, ids := xxh3.HashString(sessions[row]), blocks.List(row)
			for i, id := range ids {
				ids[i] = scopedID(scope, id)
			}
		}
		if agentStarts == nil || agentStarts.IsNull(row) {
			continue
		}
		sessions[row] += "/"
		if agents != nil {
			sessions[row] += agents.Str(row)
		}
		if start := agentStarts.Ints[row]; row == 0 || sessions[row] != sessions[row-1] || start != agentStarts.Ints[row-1] {
			// A sub-agent's times count from its start, unless its first request is already past that.
			offset = start
			if arrivals[row] >= start {
				offset = 0
			}
		}
		arrivals[row] += offset
	}
	if t.Column(colSession) == nil {
		t = t.With(table.NewStrings(colSession, sessions))
	}
	for _, name := range t.Names() {
		if strings.HasPrefix(name, tabular.Outer) || strings.HasPrefix(name, tabular.Group) {
			t = t.Without(name)
		}
	}
	p.Table = t
	return nil
}
