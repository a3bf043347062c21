version: 1
description: Answers each prompt with error -32603
turn:
  - fail: {message: The model is unavailable}
