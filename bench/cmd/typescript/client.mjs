// Does the jobs with the official TypeScript SDK, in the way of its README.
// It mirrors internal/work/job.go.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const installed = createRequire(resolve(process.env.ACPDRIVE_NODE_MODULES));
const acp = await import(pathToFileURL(installed.resolve("@agentclientprotocol/sdk")).href);

const job = JSON.parse(process.argv[2]);
const tally = { Updates: 0, Sum: 0 };

function add(text) {
  let sum = (Math.imul(tally.Sum, 31) + text.length) | 0;
  for (let i = 0; i < Math.min(8, text.length); i++) sum = (Math.imul(sum, 31) + text.charCodeAt(i)) | 0;
  tally.Updates++;
  tally.Sum = sum >>> 0;
}

const { session, fs } = acp.methods.client;
const app = acp
  .client({ name: "bench" })
  .onNotification(session.update, ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") add(update.content.text);
    else add(update.content?.[0]?.newText ?? update.toolCallId);
  })
  .onRequest(session.requestPermission, ({ params }) => ({
    outcome: { outcome: "selected", optionId: params.options[0].optionId },
  }))
  // For so small a file this is quicker than the asynchronous read.
  .onRequest(fs.readTextFile, ({ params }) => ({ content: readFileSync(params.path, "utf8") }));

// Starts an agent, and gives use a function that runs one turn.
async function withAgent(use) {
  const child = spawn(job.Agent[0], job.Agent.slice(1), { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout), { maxMessageBytes: 64 << 20 });
  const result = await app.connectWith(stream, async (ctx) => {
    const { agent } = acp.methods;
    await ctx.request(agent.initialize, {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: { fs: { readTextFile: true } },
    });
    const { sessionId } = await ctx.request(agent.session.new, { cwd: job.Dir, mcpServers: [] });
    const prompt = [{ type: "text", text: `${job.Turn.Kind} ${job.Turn.N}` }];
    return use(() => ctx.request(agent.session.prompt, { sessionId, prompt }));
  });
  child.stdin.end();
  await exited;
  return result;
}

async function turns(turn) {
  for (let i = 0; i < job.Warm; i++) await turn();
  const times = new Float64Array(job.N);
  const before = process.cpuUsage();
  for (let i = 0; i < job.N; i++) {
    const began = performance.now();
    await turn();
    times[i] = (performance.now() - began) * 1e6;
  }
  const { user, system } = process.cpuUsage(before);
  const peak = readFileSync("/proc/self/status", "utf8").match(/VmHWM:\s*(\d+)/)[1] * 1024;
  return { cpu: (user + system) * 1e3, p50: times.sort()[job.N >> 1], peak };
}

function held() {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

// Each agent stays open while those after it are started.
async function idle(open, before) {
  if (open === job.Warm) before = held();
  if (open === job.Warm + job.N) return { heap: (held() - before) / job.N };
  return withAgent((turn) => turn().then(() => idle(open + 1, before)));
}

const Figures = await (job.Kind === "idle" ? idle(0) : withAgent(turns));
console.log(JSON.stringify({ ...tally, Figures }));
