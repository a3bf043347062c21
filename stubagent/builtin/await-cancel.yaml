version: 1
description: Says waiting, and waits to be cancelled
turn:
  - say: waiting
  - await_cancel
