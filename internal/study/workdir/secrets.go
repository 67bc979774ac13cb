package workdir

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/mask"
)

// MaskOutputs replaces the secrets in the files that the program wrote, and returns the names of those
// that had any. Short values are left, as they would damage data.
func (f *Folder) MaskOutputs(secrets []string) ([]string, error) {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < mask.MinLength })
	if len(secrets) == 0 {
		return nil, nil
	}
	names, err := f.Outputs(nil)
	var masked []string
	for _, name := range names {
		copyTo := func(w io.Writer) (found bool, err error) {
			masker := mask.NewWriter(w, secrets)
			err = errors.Join(f.Copy(name)(masker), masker.Close())
			return masker.Found(), err
		}
		found, readErr := copyTo(io.Discard)
		err = errors.Join(err, readErr)
		if found {
			masked = append(masked, name)
			err = errors.Join(err, atomicfile.Write(f.Path(name), func(file *os.File) error {
				_, err := copyTo(file)
				return err
			}))
		}
	}
	return masked, err
}
