version: 1
description: Runs the prompt in a terminal of the client's, and says its output
turn:
  - terminal: {command: "${prompt}"}
  - say: ${answer.result.output}${answer.error.message}
