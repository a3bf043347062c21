version: 1
description: Echoes, with a banner, log lines, terminal escapes and CRLF on its output
crlf: true
on_start:
  - raw: "warming cache\n\n{\"level\":\"info\"}\n"
on:
  session/new:
    - raw: "\e]0;busy\a\e[0m"
