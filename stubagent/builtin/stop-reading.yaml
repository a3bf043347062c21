version: 1
description: Reads nothing after its first session is made
on:
  session/new:
    - stop_reading
