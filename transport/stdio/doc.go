// Package stdio carries messages, one to a line, over a pair of byte streams.
//
// [Start] runs a command under package teardown and frames its standard input
// and output. [NewStream] frames any other pair, such as a socket or an SSH
// session, for driver.Connect. The package does not look inside a line.
package stdio
