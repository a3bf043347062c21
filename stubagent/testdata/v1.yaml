# Version 1 of the format, with every field and step. Frozen: a change that
# needs this file edited breaks users' scenarios.
version: 1
description: Everything
protocol_version: 2
capabilities: {loadSession: true}
auth_methods: [key]
require_auth: session/new
page_size: 3
ignore_eof: true
ignore_term: true
ignore_cancel: true
crlf: true
string_ids: true
byte_delay: 1ms
real_time: false
replay: ""
sessions:
  - {id: old, title: Café, dir: /old, history: [{say: before}]}
on_start: [{stderr: "hi\n"}, {raw: !!binary /w==}]
on_eof: [{exit: 4}]
on:
  session/new: [proceed, {reply: null}, {fail: {code: -1, message: m, data: [1.50, true]}}]
prompts:
  - match: ^a
    steps: [await_cancel, {end: refusal}]
turn:
  - say: 1.10
  - think: no
  - plan: [{content: c, priority: high, status: completed}]
  - tool: {id: t, title: T, kind: edit, path: p, input: {z: 1, a: x}, output: o, status: failed, steps: [hang]}
  - update: {sessionUpdate: weather}
  - ask:
      title: T
      kind: read
      path: p
      options: [{id: y, name: Y, kind: allow_once}]
      as: a
      allowed: [{mark: m}]
      rejected: [{pause: p}]
      cancelled: [kill]
  - read_file: {path: p, line: 1, limit: 2, as: b}
  - write_file: {path: p, content: "${b.result.content}", as: c}
  - terminal: {command: c, args: [a], env: {K: v}, dir: d, output_byte_limit: 5, as: d}
  - call: {method: m, params: !json '{"a": 1}', id: 9007199254740993, no_wait: true, as: e}
  - notify: {method: n, params: [x]}
  - if: {value: v, is: v, then: [stop_reading], else: [close_output]}
  - if: {value: v, matches: v}
  - repeat: {times: 2, steps: [{sleep: 1.5s}]}
  - repeat: {forever: true, steps: [{await: session/close}]}
  - parallel: [[{crash: {status: 2}}], [{rendezvous: {dir: d, count: 2}}]]
  - flood: {count: 1, text: t, size: 2, stderr: true}
  - child: {stubborn: true, setsid: true, hold_pipes: true, orphan: true, clear_env: true, lifetime: 1m}
  - child: {setpgid: true}
