// Package console is the command's only way to its standard streams and its
// keyboard. It keeps control sequences in what it is given away from the
// terminal, and no write blocks the caller, however slow the reader.
package console
