version: 1
description: Echoes, ends the turn and exits with status 0
turn:
  - say: ${prompt}
  - end: end_turn
  - exit: 0
