version: 1
description: Says a dot ten times a second for ever, cancelled or not
ignore_cancel: true
turn:
  - repeat:
      forever: true
      steps: [{say: .}, {sleep: 100ms}]
