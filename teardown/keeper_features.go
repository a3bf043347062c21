package teardown

import "fmt"

// A keeperFeature is something that the first release's keeper cannot do. A
// keeper ignores the fields that it does not know, so a job that depends on one
// lists the feature in its Needs, and a keeper that lacks it starts nothing.
type keeperFeature string

const featureConfine keeperFeature = "confinement"

// A keeperLacksError is a keeper's refusal of a job that needs a feature.
type keeperLacksError struct {
	path    string
	feature keeperFeature
}

func (e *keeperLacksError) Error() string {
	return fmt.Sprintf("the keeper %q is from an older release, and has no %s: build it again from this one", e.path, e.feature)
}
