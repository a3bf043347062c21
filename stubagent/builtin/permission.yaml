version: 1
description: Asks permission to run a command, and says allowed, rejected or cancelled
turn:
  - ask:
      title: Run a command
      kind: execute
      allowed: [{say: allowed}]
      rejected: [{say: rejected}]
      cancelled: [{say: cancelled}]
