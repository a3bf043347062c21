version: 1
description: Thinks, plans, asks permission for a tool call and reports
turn:
  - think: Working out what to do.
  - plan:
      - {content: Run the tests, status: in_progress}
  - tool:
      title: Run the tests
      kind: execute
      input: {command: make test}
      output: 3 passed
      steps:
        - ask:
            allowed: [{say: The tests pass.}]
            rejected: [{say: I did not run the tests.}]
  - plan:
      - {content: Run the tests, status: completed}
