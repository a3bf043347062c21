version: 1
description: Starts a stubborn child in a session of its own, and says its PID
turn:
  - child: {stubborn: true, setsid: true}
  - say: ${child}
