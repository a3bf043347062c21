version: 1
prompts:
  - match: ^work
    steps:
      - think: hm
      - plan: [{content: Build}]
      - tool:
          title: Build
          kind: execute
          steps:
            - ask: {as: permission}
            - terminal: {command: printf, args: [ran], as: command}
      - write_file: {path: out.txt, content: written}
      - read_file: {path: out.txt}
      - if:
          value: ${permission.result.outcome.optionId}
          matches: ^allow
          then: [{say: "allowed ${answer.result.content} ${command.result.output} ${model}"}]
          else: [{say: rejected}]
  - match: ^wait
    steps: [{say: waiting}, await_cancel]
