// Package tasklist reads a batch's tasks in the forms that people keep them in:
// JSON lines, a JSON array, or a table as a spreadsheet saves it.
package tasklist
