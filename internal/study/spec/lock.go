package spec

import "encoding/json"

// LockPolicy says how far measured figures may move from the lock's. Tolerances are shares of the locked figure.
type LockPolicy struct {
	Tolerance       float64            `json:"tolerance"`
	RegressionsOnly bool               `json:"regressions_only"`
	Figures         map[string]float64 `json:"figures"` // tolerances by column
}

// defaultTolerance is the schema's, for a spec that has no lock section.
const defaultTolerance = 0.15

func readLockPolicy(node *Node) LockPolicy {
	policy := LockPolicy{Tolerance: defaultTolerance}
	if node != nil {
		encoded, _ := json.Marshal(node.Value())
		_ = json.Unmarshal(encoded, &policy) // the schema reports what does not fit
	}
	return policy
}
