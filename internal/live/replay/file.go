package replay

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// head is the first line of a measurement file. Each further line is a Request.
type head struct {
	Version int     `json:"version"`
	Subject Subject `json:"subject"`
	// Origin is nil if the first release made the measurement.
	Origin  *Origin `json:"origin,omitempty"`
	Offered int     `json:"offered"`
	Recording
}

func readHead(path string) (h head, err error) {
	file, err := os.Open(path)
	if err != nil {
		return h, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return h, err
	}
	err = json.NewDecoder(io.LimitReader(text, MaxEventBytes)).Decode(&h)
	return h, err
}

// ReadRecording reads a measurement file.
func ReadRecording(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	recording, version, err := decodeRecording(file)
	switch {
	case version > FormatVersion:
		return nil, fmt.Errorf("%s has measurement format %d, but this runner reads only up to %d: use a newer runner", path, version, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w); move it away to measure again", path, err)
	}
	return recording, nil
}

func decodeRecording(packed io.Reader) (*Recording, int, error) {
	text, err := gzip.NewReader(packed)
	if err != nil {
		return nil, 0, err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxEventBytes)
	lines.Scan()
	// A field of the wrong type does not keep the others from being read, so a newer version shows.
	var h head
	if err := cmp.Or(lines.Err(), json.Unmarshal(lines.Bytes(), &h)); err != nil || h.Version > FormatVersion {
		return nil, h.Version, err
	}
	for len(h.Requests) <= min(h.Offered, MaxRequests) && lines.Scan() {
		q := unsent()
		if err := json.Unmarshal(lines.Bytes(), &q); err != nil {
			return nil, h.Version, cmp.Or(lines.Err(), err)
		}
		h.Requests = append(h.Requests, q)
	}
	if lines.Err() == nil && (len(h.Requests) != h.Offered || h.Offered == 0 || h.Offered > h.Planned || !h.Stopped && h.Offered < h.Planned) {
		return nil, h.Version, fmt.Errorf("it has %d requests, not %d", len(h.Requests), h.Offered)
	}
	h.textOnly = h.Origin == nil
	return &h.Recording, h.Version, lines.Err()
}
