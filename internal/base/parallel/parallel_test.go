package parallel

import (
	"errors"
	"runtime"
	"testing"
)

func TestInOrderUsesEverythingBeforeTheFirstFailureAndNothingAfter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const failing = 700
	errFailed, used := errors.New("failed"), 0
	err := InOrder(1000, func(i int) (int, error) {
		if i == failing {
			return 0, errFailed
		}
		runtime.Gosched()
		return 2 * i, nil
	}, func(i, prepared int) error {
		if i != used || prepared != 2*i {
			t.Errorf("call %d got %d and %d", used, i, prepared)
		}
		used++
		return nil
	})
	if !errors.Is(err, errFailed) || used != failing {
		t.Errorf("used %d, and gave %v", used, err)
	}
}
