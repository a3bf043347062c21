version: 1
description: Never answers a prompt, cancelled or not
turn:
  - hang
