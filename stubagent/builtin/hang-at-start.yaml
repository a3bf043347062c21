version: 1
description: Never answers initialize
on:
  initialize:
    - hang
