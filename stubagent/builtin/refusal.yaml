version: 1
description: Ends each turn with the stop reason refusal
turn:
  - end: refusal
