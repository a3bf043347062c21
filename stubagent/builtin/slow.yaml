version: 1
description: Echoes after two seconds
turn:
  - sleep: 2s
  - say: ${prompt}
