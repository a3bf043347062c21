// Package schematest checks ACP frames against the protocol's JSON Schema.
// Only tests import it.
//
// The schema comes from the official npm package, found under the
// node_modules folder that ACPDRIVE_NODE_MODULES names:
//
//	schema := schematest.Load(t) // skips if the variable is unset
//	if err := schema.Check(frames); err != nil {
//		t.Error(err)
//	}
package schematest
