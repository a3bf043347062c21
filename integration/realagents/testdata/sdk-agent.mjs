// An agent on the official TypeScript SDK, whose parsers reject whatever a
// client sends amiss. It has no model: it obeys the mock model's directives
// itself, and these too, for the calls that no real agent makes.
//
//   mock:read PATH       read the file's second line through the client
//   mock:terminal LINE   run a command line in a client terminal
//   mock:kill LINE       start it there, kill it and report how it ended
//   mock:form            ask for a name and an age
//   mock:url             send the user to a page
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { Readable, Writable } from "node:stream";
import { text as readAll } from "node:stream/consumers";

const require = createRequire(path.resolve(process.env.ACPDRIVE_NODE_MODULES, "..", "package.json"));
const acp = await import(require.resolve("@agentclientprotocol/sdk"));
const { agent: ours, client: theirs } = acp.methods;

const models = ["first", "second"];
const sessions = new Map();
let offered = {};
let signedIn = Boolean(process.env.MOCK_KEY);

// A session's history is on disk, so that another process can load it.
const historyFile = (id) => path.join(os.homedir(), `sdk-agent-${id}.json`);
const save = (s) => fs.writeFileSync(historyFile(s.id), JSON.stringify(s.history));

function open(id, cwd, history) {
  if (!signedIn) throw acp.RequestError.authRequired();
  const session = { id, cwd, history, model: models[0] };
  sessions.set(id, session);
  return session;
}

function find(id) {
  if (!sessions.has(id)) throw acp.RequestError.sessionNotFound(id);
  return sessions.get(id);
}

const configOptions = (s) => [{
  id: "brain", name: "Model", category: "model", type: "select",
  currentValue: s.model, options: models.map((value) => ({ value, name: value })),
}];

const chunk = (sessionUpdate, text) => ({ sessionUpdate, content: { type: "text", text } });

class Turn {
  constructor(session, client) {
    this.session = session;
    this.client = client;
    this.cancel = new AbortController();
  }

  call(method, params) {
    return this.client.request(method, { sessionId: this.session.id, ...params });
  }

  update(update) {
    return this.client.notify(theirs.session.update, { sessionId: this.session.id, update });
  }

  async speak(text) {
    for (const word of text.split(/(?<= )/)) await this.update(chunk("agent_message_chunk", word));
  }

  // The request names the call by its id alone: the client has to remember the rest.
  async tool(fields, act) {
    const toolCallId = randomUUID();
    const finish = (status) => this.update({ sessionUpdate: "tool_call_update", toolCallId, status });
    await this.update({ sessionUpdate: "tool_call", toolCallId, status: "pending", ...fields });
    const { outcome } = await this.call(theirs.session.requestPermission, {
      toolCall: { toolCallId },
      options: ["allow_always", "allow_once", "reject_always", "reject_once"].map((kind) => ({ kind, name: kind, optionId: `id-${kind}` })),
    });
    if (!outcome.optionId?.startsWith("id-allow")) {
      await finish("failed");
      return "The tool was refused.";
    }
    await finish("in_progress");
    const output = await act();
    await finish("completed");
    return `The tool said: ${output}`;
  }

  // Like the real agents, it starts a command in a session of its own. Unlike
  // them, it never cleans up.
  shell(line) {
    const child = spawn("sh", ["-c", line], { cwd: this.session.cwd, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    return Promise.race([readAll(child.stdout), once(this.cancel.signal, "abort")]);
  }

  async terminal(line, kill) {
    const terminal = await this.call(theirs.terminal.create, { command: "sh", args: ["-c", line], env: [{ name: "FROM_AGENT", value: "set" }] });
    const exited = this.call(theirs.terminal.waitForExit, terminal);
    if (kill) await this.call(theirs.terminal.kill, terminal);
    const { exitCode, signal } = await exited;
    const { output } = await this.call(theirs.terminal.output, terminal);
    await this.call(theirs.terminal.release, terminal);
    return signal ? "ended by a signal" : `${output.trim()} (exit ${exitCode})`;
  }

  async obey(verb, rest) {
    const { session } = this;
    switch (verb) {
      case "say":
        return rest;
      case "model":
        return session.model;
      case "recall":
        return `I said: ${session.history.filter((h) => h.prompt.startsWith("mock:say")).map((h) => h.reply).join(", ")}`;
      case "fail":
        throw acp.RequestError.internalError(undefined, "the mock was told to fail");
      case "hang": {
        const cancelled = once(this.cancel.signal, "abort");
        await this.speak(rest);
        await cancelled;
        return "";
      }
      case "run":
        return this.tool({ kind: "execute", title: rest }, () => this.shell(rest));
      case "write": {
        const [, file, line] = rest.match(/(\S+) (.*)/);
        return this.tool({ kind: "edit", title: "Write", locations: [{ path: file }] }, async () => {
          await this.call(theirs.fs.writeTextFile, { path: file, content: `${line}\n` });
          return "written";
        });
      }
      case "read":
        return this.call(theirs.fs.readTextFile, { path: rest, line: 2, limit: 1 }).then((r) => r.content, (e) => `error ${e.code}`);
      case "terminal":
      case "kill":
        return offered.terminal ? this.terminal(rest, verb === "kill") : "Terminals are not offered.";
      case "form": {
        if (!offered.elicitation?.form) return "Forms are not offered.";
        const { action, content } = await this.call(theirs.elicitation.create, {
          mode: "form",
          message: "Who is there?",
          requestedSchema: { type: "object", properties: { name: { type: "string" }, age: { type: "integer" } }, required: ["name"] },
        });
        return content ? `${action}: ${content.name}, ${content.age}` : action;
      }
      case "url": {
        if (!offered.elicitation?.url) return "Pages are not offered.";
        const elicitationId = "page-1";
        const { action } = await this.call(theirs.elicitation.create, { mode: "url", message: "Sign in.", elicitationId, url: "https://example.invalid/login" });
        await this.client.notify(theirs.elicitation.complete, { elicitationId });
        return action;
      }
      default:
        return "Hello from the mock.";
    }
  }
}

acp.agent({ name: "sdk-agent" })
  .onRequest(ours.initialize, ({ params }) => {
    offered = params.clientCapabilities ?? {};
    return {
      protocolVersion: acp.PROTOCOL_VERSION,
      agentInfo: { name: "sdk-agent", version: "1" },
      agentCapabilities: { loadSession: true },
      authMethods: [{ id: "guest", name: "Continue as a guest" }],
    };
  })
  .onRequest(ours.authenticate, ({ params }) => {
    if (params.methodId !== "guest") throw acp.RequestError.invalidParams();
    signedIn = true;
    return {};
  })
  .onRequest(ours.session.new, ({ params }) => {
    const session = open(randomUUID(), params.cwd, []);
    save(session);
    return { sessionId: session.id, configOptions: configOptions(session) };
  })
  .onRequest(ours.session.load, async ({ params, client }) => {
    if (!fs.existsSync(historyFile(params.sessionId))) throw acp.RequestError.sessionNotFound(params.sessionId);
    const session = open(params.sessionId, params.cwd, JSON.parse(fs.readFileSync(historyFile(params.sessionId), "utf8")));
    const replay = new Turn(session, client);
    for (const { prompt, reply } of session.history) {
      await replay.update(chunk("user_message_chunk", prompt));
      await replay.update(chunk("agent_message_chunk", reply));
    }
    return { configOptions: configOptions(session) };
  })
  .onRequest(ours.session.setConfigOption, ({ params }) => {
    const session = find(params.sessionId);
    if (params.configId !== "brain" || !models.includes(params.value)) throw acp.RequestError.invalidParams();
    session.model = params.value;
    return { configOptions: configOptions(session) };
  })
  .onRequest(ours.session.prompt, async ({ params, client }) => {
    const session = find(params.sessionId);
    const turn = (session.turn = new Turn(session, client));
    const prompt = params.prompt.map((block) => block.text ?? "").join("\n");
    const [, verb, rest] = prompt.match(/mock:(\w+) ?(.*)/) ?? [];
    const reply = await turn.obey(verb, rest);
    if (turn.cancel.signal.aborted) return { stopReason: "cancelled" };
    await turn.speak(reply);
    session.history.push({ prompt, reply });
    save(session);
    return { stopReason: "end_turn", usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15 } };
  })
  .onNotification(ours.session.cancel, ({ params }) => sessions.get(params.sessionId)?.turn?.cancel.abort())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)))
  .closed.then(() => process.exit(0));
