version: 1
description: Echoes, and ignores both the end of its input and SIGTERM
ignore_eof: true
ignore_term: true
