// Package mockmodel is a language model that does as it is told, behind the
// four HTTP APIs that the tested agents call.
//
// A prompt steers it with a directive that runs to the end of its line:
//
//	mock:say TEXT         reply with TEXT, a word at a time
//	mock:run COMMAND      call the agent's shell tool
//	mock:write PATH TEXT  call the agent's tool that creates a file
//	mock:call NAME JSON   call the tool whose name is or ends in NAME
//	mock:tools            reply with the names of the offered tools
//	mock:hang TEXT        send TEXT, then wait until the agent hangs up
//	mock:model            reply with the name of the model that was asked for
//	mock:recall           reply with the TEXT of every earlier mock:say
//	mock:fail             answer HTTP 400
//
// A tool's result is answered with [ToolReply] and that result, and anything
// else with [Greeting].
//
// The model keeps no state. Agents make side requests, for a title or a
// summary, at moments of their own choosing, and those would put a fixed
// sequence of replies out of step.
package mockmodel
