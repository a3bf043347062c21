version: 1
description: Says part of a reply, then dies in the middle of a frame
turn:
  - say: partial
  - stderr: "stub crashed\n"
  - crash
