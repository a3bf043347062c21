version: 1
description: Sends 100,000 numbered chunks
turn:
  - flood: {count: 100000, text: "${i},"}
