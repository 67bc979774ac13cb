package sharedtest

import (
	"encoding/csv"
	"os"
	"testing"
)

// Rows reads a CSV file of the data, as a map from column to text for each row.
func Rows(tb testing.TB, name string) (rows []map[string]string) {
	tb.Helper()
	file, err := os.Open(Path(tb, name))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}
