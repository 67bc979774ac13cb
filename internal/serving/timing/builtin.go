package timing

import (
	"bytes"
	_ "embed"
	"encoding/gob"
	"hash/crc32"
	"sync"
)

//go:embed builtin.yaml
var builtInText []byte

// builtInParsed is a parsedProfile, which scripts/generate.sh writes. Parsing the YAML would be a fifth of a small run.
//
//go:embed builtin.gob
var builtInParsed []byte

// parsedProfile is a profile, with the checksum of the text that it was read from.
type parsedProfile struct {
	Checksum uint32
	Profile  *Profile
}

// BuiltIn returns the profile that specs/calibrate.yaml gives on the public measurements. Do not change it.
func BuiltIn() *Profile { return builtIn() }

var builtIn = sync.OnceValue(func() *Profile {
	if profile, current := parsedBuiltIn(); current {
		return profile
	}
	profile, err := ParseProfile(builtInText)
	if err != nil {
		panic("builtin.yaml: " + err.Error())
	}
	return profile
})

// parsedBuiltIn reports false if builtin.yaml has changed since builtin.gob was written.
func parsedBuiltIn() (p *Profile, current bool) {
	var parsed parsedProfile
	err := gob.NewDecoder(bytes.NewReader(builtInParsed)).Decode(&parsed)
	return parsed.Profile, err == nil && parsed.Checksum == crc32.ChecksumIEEE(builtInText)
}
