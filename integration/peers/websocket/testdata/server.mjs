// The official TypeScript SDK's server, on a free port of loopback. It prints its
// URL, and then the close code of each connection. It exits when its input closes.
//
// A line of input makes it fail: "reset" resets the sockets, and "close" closes
// them in good order. Its agent obeys these prompts:
//
//   read        ask leave to read, and tell the answer and the session's directory
//   send N      send one text of N bytes
//   hang TEXT   start a tool call, send the text, and wait to be cancelled
import { createServer } from "node:http";
import { createRequire } from "node:module";
import path from "node:path";
import { createInterface } from "node:readline";

const require = createRequire(path.resolve(process.env.ACPDRIVE_NODE_MODULES, "..", "package.json"));
const acp = await import(require.resolve("@agentclientprotocol/sdk"));
const { AcpServer } = await import(require.resolve("@agentclientprotocol/sdk/experimental/server"));
const { createNodeWebSocketUpgradeHandler } = await import(require.resolve("@agentclientprotocol/sdk/experimental/node"));
const { WebSocketServer } = require("ws");
const { agent: ours, client: theirs } = acp.methods;

function createAgent() {
  const sessionId = "only";
  const cancelled = new EventTarget();
  let cwd;
  return acp
    .agent({ name: "server" })
    .onRequest(ours.initialize, () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
    .onRequest(ours.session.new, ({ params }) => {
      cwd = params.cwd;
      return { sessionId };
    })
    .onNotification(ours.session.cancel, () => void cancelled.dispatchEvent(new Event("cancel")))
    .onRequest(ours.session.prompt, async ({ params, client }) => {
      const update = (update) => client.notify(theirs.session.update, { sessionId, update });
      const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
      const toolCall = { toolCallId: "call", title: "Read", kind: "read" };
      const [, verb, rest] = params.prompt[0].text.match(/(\w+) ?(.*)/);
      if (verb === "read") {
        const options = ["allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));
        const { outcome } = await client.request(theirs.session.requestPermission, { sessionId, toolCall, options });
        await say(`${outcome.optionId} in `);
        await say(cwd);
      } else if (verb === "send") {
        await say("x".repeat(Number(rest)));
      } else {
        const cancel = new Promise((resolve) => cancelled.addEventListener("cancel", resolve, { once: true }));
        await update({ sessionUpdate: "tool_call", status: "in_progress", ...toolCall });
        await say(rest);
        await cancel;
        return { stopReason: "cancelled" };
      }
      return { stopReason: "end_turn" };
    });
}

const sockets = [];
const webSockets = new WebSocketServer({ noServer: true });
const upgrade = createNodeWebSocketUpgradeHandler(new AcpServer({ createAgent }), {
  on: (...args) => webSockets.on(...args),
  off: (...args) => webSockets.off(...args),
  handleUpgrade: (request, socket, head, accept) =>
    webSockets.handleUpgrade(request, socket, head, (webSocket) => {
      sockets.push({ socket, webSocket });
      accept(webSocket.on("close", (code) => console.log(`closed ${code}`)));
    }),
});
const http = createServer().on("upgrade", upgrade);
http.listen(0, "127.0.0.1", () => console.log(`ws://127.0.0.1:${http.address().port}/acp`));

for await (const order of createInterface({ input: process.stdin })) {
  for (const { socket, webSocket } of sockets) {
    if (order === "reset") socket.resetAndDestroy();
    if (order === "close") webSocket.close(1001, "going away");
  }
}
process.exit(0);
