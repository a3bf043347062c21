// Package acpotel reports what agents do to OpenTelemetry, by version 1.41 of
// the semantic conventions for generative AI. See [Instrument].
//
// Those conventions are not stable, and a later release may follow a later
// version. The schema URL on each span and metric says which is in use.
package acpotel
