version: 1
description: Echoes, and stays when its input ends
ignore_eof: true
