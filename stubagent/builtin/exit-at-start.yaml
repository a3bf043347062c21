version: 1
description: Writes to stderr and exits with status 3 before the handshake
on_start:
  - stderr: "bad config\n"
  - exit: 3
