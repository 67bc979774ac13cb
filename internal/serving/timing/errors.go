package timing

import "github.com/studyrunner/studyrunner/internal/serving/catalog"

// Sort says how near a deployment is to those that a profile was fitted to.
type Sort string

// The sorts, from the best known.
const (
	// Calibrated is the very deployment of an entry, which a user's own fit makes.
	Calibrated Sort = "calibrated"
	// Measured is a model that was measured on that GPU and engine.
	Measured       Sort = "measured"
	NewCombination Sort = "new_combination"
	NewModel       Sort = "new_model"
)

// TailDegrees is the degrees of freedom of the Student's t that errors follow.
const TailDegrees = 3

// Errors says how far a real server may be from its prediction. Each figure is the scale of a Student's t,
// centred on 0, for the logarithm of real over predicted. The three are independent.
type Errors struct {
	Decode  float64 `yaml:"decode"`
	Prefill float64 `yaml:"prefill"`
	Cache   float64 `yaml:"cache"`
}

// ErrorsFor returns the profile's held-out errors for that sort of deployment.
func (p *Profile) ErrorsFor(d catalog.Deployment) (Errors, Sort) {
	switch scope := ScopeOf(d); {
	case p.Entry(scope) != nil:
		return Errors{0.03, 0.06, 0.03}, Calibrated
	case len(p.unbacked(d)) == 0:
		return Errors{0.09, 0.2, 0.03}, Measured
	}
	return Errors{0.14, 0.3, 0.03}, NewCombination
}
