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
// In the text and the JSON of a step, ${name} stands for a variable and "$${"
// for a literal "${". A path such as ${answer.result.content} or
// ${request.params.prompt.0.text} reaches inside JSON, and is empty where
// nothing is. A JSON string that is one variable and nothing else takes the
// variable's type.
//
//	prompt    the text of the prompt
//	session   the session's id
//	cwd       its directory
//	mode      its mode
//	model     its model
//	request   the whole message that started the steps
//	count     how many messages of that method have come, this one included
//	answer    the client's whole response to the latest request
//	i         the round of a Repeat or Flood, from 0
//	pid       the stub's process id
//	child     the latest Child's process id
//	env.NAME  a variable of the stub's environment
//
// A step's As field keeps its answer under another name too.
//
// # Cancellation
//
// A cancel, or the end of input, interrupts only steps that wait or loop. The
// rest run regardless, so a script does the same however early the cancel
// comes. A turn that was cancelled ends "cancelled" unless an [End] says
// otherwise.
package stubagent
