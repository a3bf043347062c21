version: 1
description: Says early, ends the turn, then says late
turn:
  - say: "early "
  - end: end_turn
  - sleep: 50ms
  - say: late
