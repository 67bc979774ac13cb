package search

// Near returns the lowest of n positions that passes, or n, taking it that all above one that passes do too.
// It starts at a guess and takes doubling strides from there, so a good guess costs two questions.
func Near(n, guess int, passes func(i int) (bool, error)) (int, error) {
	failing, passing := -1, n
	next := min(max(guess, 0), n-1)
	for stride := 1; passing-failing > 1; stride *= 2 {
		passed, err := passes(next)
		if err != nil {
			return n, err
		}
		if passed {
			passing = next
		} else {
			failing = next
		}
		switch {
		case passing == n:
			next = min(failing+stride, n-1)
		case failing < 0:
			next = max(passing-stride, 0)
		default:
			next = (failing + passing) / 2
		}
	}
	return passing, nil
}
