// A client on the official TypeScript SDK, which starts an agent as editors do.
//
//   sdk-client.mjs WAY PROMPT COMMAND [ARG...]
//
// It prints the reply to a greeting, then sends PROMPT and allows every tool. Once
// its own input closes, it ends in the given WAY:
//
//   close     close the agent's input, and wait for its exit
//   SIGNAME   send the agent that signal, and wait for its exit
//   die       die by SIGKILL
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { Readable, Writable } from "node:stream";

const require = createRequire(path.resolve(process.env.ACPDRIVE_NODE_MODULES, "..", "package.json"));
const acp = await import(require.resolve("@agentclientprotocol/sdk"));
const { agent: theirs, client: ours } = acp.methods;

const [way, prompt, command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
child.on("exit", () => process.exit(0));

let reply = "";
await acp
  .client({ name: "sdk-client" })
  .onNotification(ours.session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") reply += update.content.text;
  })
  .onRequest(ours.session.requestPermission, ({ params }) => ({
    outcome: { outcome: "selected", optionId: params.options.find((o) => o.kind === "allow_once").optionId },
  }))
  .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    await agent.request(theirs.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
    const { sessionId } = await agent.request(theirs.session.new, { cwd: process.cwd(), mcpServers: [] });
    const send = (text) => agent.request(theirs.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
    await send("mock:say Hello, world.");
    send(prompt).catch(() => {}); // it is cut short

    await once(process.stdin.resume(), "end");
    writeSync(1, `${reply}\n`);
    if (way === "close") child.stdin.end();
    else if (way === "die") process.kill(process.pid, "SIGKILL");
    else child.kill(way);
    await once(child, "exit");
  })
  .catch((error) => {
    if (!process.stdin.readableEnded) throw error;
  });
