package alarm_test

import (
	"context"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/alarm"
)

func TestWaitIsNeverEarlyUnlessCancelled(t *testing.T) {
	var a alarm.Alarm
	defer a.Close()
	a.At(time.Now())
	for _, wait := range []time.Duration{300 * time.Microsecond, -time.Second, 2 * time.Millisecond} {
		if at := time.Now().Add(wait); !a.Wait(t.Context(), at) || time.Now().Before(at) {
			t.Errorf("a wait of %s ended early", wait)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if a.Wait(ctx, time.Now().Add(time.Hour)) {
		t.Error("a cancelled wait reported success")
	}
}
