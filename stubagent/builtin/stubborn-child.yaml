version: 1
description: Starts a child that ignores SIGTERM, and says its PID
turn:
  - child: {stubborn: true}
  - say: ${child}
