// Package stubagent is a scripted ACP agent for tests and for work without a
// model. Unless a [Scenario] tells it to misbehave it is a correct and
// complete version 1 agent that echoes each prompt.
//
// [Serve] runs it over any reader and writer, and [Main] as a process. Package
// [github.com/acpdrive/acpdrive/stubagent/stubtest] gives a test either
// in one line.
//
// A scenario is written in Go or in YAML, with the same names in both:
//
//	version: 1
//	turn:
//	  - say: "You said ${prompt}."
//	  - end: end_turn
//	  - exit: 3
//
// # Variables
//
// In the text and the JSON of a step, ${name} is replaced by a variable. Write
// "$${" for a literal "${". A path such as ${answer.result.content} or
// ${request.params.prompt.0.text} selects part of a JSON value. A path that
// does not exist gives empty text. A JSON string that holds one variable and
// nothing else is replaced by the variable's value, of whatever type.
//
//	prompt    the text of the prompt
//	session   the session's id; ${session.options.ID} is an option's value
//	cwd       its directory
//	mode      its mode
//	model     its model
//	request   the whole message that started the steps
//	count     how many messages of that method have come, this one included
//	answer    the whole response to the latest request
//	i         the round of a Repeat or Flood, from 0
//	pid       the stub's process id
//	child     the latest Child's process id
//	env.NAME  a variable of the stub's environment
//
// A step's As field also saves its answer as a variable of that name.
//
// # Cancellation
//
// A cancel, or the end of input, interrupts only steps that wait or loop. All
// other steps still run, so they do the same however early the cancel
// comes. A turn that was cancelled ends "cancelled" unless an [End] says
// otherwise.
package stubagent
