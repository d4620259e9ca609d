package spec

import "slices"

// Keys are those of the spec, of its steps and of its arrays.
var Keys = slices.Concat(topKeys, stepKeys, referenceKeys, arrayKeys)
