package timing

import (
	"bytes"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"os"
	"reflect"
	"testing"
)

// TestGeneratedProfileIsCurrent rewrites builtin.gob if UPDATE is set.
func TestGeneratedProfileIsCurrent(t *testing.T) {
	want, err := ParseProfile(builtInText)
	if err != nil {
		t.Fatal(err)
	}
	if got, current := parsedBuiltIn(); current && reflect.DeepEqual(got, want) {
		return
	}
	if os.Getenv("UPDATE") == "" {
		t.Fatal("builtin.gob is not what builtin.yaml holds; run scripts/generate.sh")
	}
	var encoded bytes.Buffer
	err = gob.NewEncoder(&encoded).Encode(parsedProfile{crc32.ChecksumIEEE(builtInText), want})
	err = errors.Join(err, os.WriteFile("builtin.gob", encoded.Bytes(), 0o644))
	if err != nil {
		t.Fatal(err)
	}
}
