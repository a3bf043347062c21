version: 1
description: Reads the file that the prompt names through the client, and says its text
turn:
  - read_file: {path: "${prompt}"}
  - say: ${answer.result.content}${answer.error.message}
