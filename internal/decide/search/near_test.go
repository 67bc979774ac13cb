package search

import "testing"

func TestNearFindsTheBoundaryFromAnyGuess(t *testing.T) {
	const n = 20
	for want := range n + 1 {
		for guess := -1; guess <= n; guess++ {
			asked := 0
			got, _ := Near(n, guess, func(i int) (bool, error) { asked++; return i >= want, nil })
			if got != want || guess == want && asked > 2 {
				t.Errorf("from %d it found %d with %d questions, want %d", guess, got, asked, want)
			}
		}
	}
}
