// Runs every agent's task through a sandbox, unaudited, audited and refused. scripts/coding-agents starts this.

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { randomInt } = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const http2 = require("node:http2");
const os = require("node:os");
const { buffer } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");
const { CASES } = require("./agents.cjs");
const { OLD, NEW, model } = require("./model.cjs");
const { writeShapes } = require("./shapes.cjs");

/**
 * @typedef {import("./agents.cjs").Case} Case
 * @typedef {{dir: string, buyer: string, key: string, stop: () => Promise<unknown>}} Sandbox
 * @typedef {import("./shapes.cjs").Request & {method?: string, status?: number, receipt?: string, reply?: string}} Call
 */

const BLUE_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEElEQVR42mNgYPiPAw0pCQCpcD/B/MtF/AAAAABJRU5ErkJggg==";
const COMMAND_SECONDS = 90;

const [binary, tools, python] = process.argv.slice(2);
const scratch = fs.mkdtempSync(`${os.tmpdir()}/coding-agents-`);

/** @type {(server: import("node:net").Server) => Promise<number>} */
async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/** @type {(name: string, options: string[]) => Promise<Sandbox>} */
async function startSandbox(name, options) {
  const dir = `${scratch}/${name}`;
  const log = fs.openSync(`${dir}.log`, "w");
  const env = { PATH: process.env.PATH, UPSTREAM_API_KEY: "key-of-the-scripted-model" };
  const child = spawn(binary, ["sandbox", "--dir", dir, ...options], { env, stdio: ["ignore", log, log] });
  const ended = once(child, "exit");
  for (let waited = 0; !fs.existsSync(`${dir}/sandbox.json`); waited += 100) {
    if (child.exitCode !== null || waited > 60_000) {
      throw new Error(`the sandbox did not start:\n${fs.readFileSync(`${dir}.log`)}`);
    }
    await sleep(100);
  }
  const { buyer, api_key: key } = JSON.parse(fs.readFileSync(`${dir}/sandbox.json`, "utf8"));
  return { dir, buyer, key, stop: () => (child.kill(), ended) };
}

/** @type {(sandbox: Sandbox, path: string, body?: object) => Promise<any>} */
async function ask({ buyer, key }, path, body) {
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(buyer + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
  return response.json();
}

/**
 * Serves the scripted model, and returns the options with which a sandbox sells it.
 * @param {Sandbox} solver Its simulated model answers the audit's questions.
 */
async function startUpstream(solver) {
  const openssl = (/** @type {string} */ name, /** @type {string[]} */ ...rest) => {
    const fresh = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
    const files = ["-subj", `/CN=${name}`, "-keyout", `${name}.key`, "-out", `${name}.pem`];
    execFileSync("openssl", [...fresh, ...files, ...rest], { cwd: scratch, stdio: "pipe" });
  };
  openssl("root");
  const leaf = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"];
  openssl("localhost", "-CA", "root.pem", "-CAkey", "root.key", ...leaf);

  // The simulated model errs now and then, so an honest screen may fail. It seldom gives one wrong answer twice.
  const solve = async (/** @type {string} */ content) => {
    const question = { model: "simulated-1", messages: [{ role: "user", content }] };
    const seen = new Set();
    for (;;) {
      const text = (await ask(solver, "/v1/chat/completions", question)).choices[0].message.content;
      if (seen.has(text) || seen.add(text).size === 3) return text;
    }
  };
  const [key, cert] = ["key", "pem"].map((ending) => fs.readFileSync(`${scratch}/localhost.${ending}`));
  const port = await listen(http2.createSecureServer({ key, cert }, model(solve)));
  return [
    ...["--upstream", `https://localhost:${port}`, "--upstream-ca", `${scratch}/root.pem`],
    // An outside upstream needs a `--model`, which gets a flat price.
    ...["--model", "unused", "--manifest-extra", `${__dirname}/prices.toml`],
  ];
}

/**
 * Stands before the buyer and notes each call, since no agent shows its responses' headers.
 * @param {string} buyer
 */
async function startTap(buyer) {
  /** @type {Promise<Call>[]} */
  const calls = [];
  /** @type {(request: http.IncomingMessage, response: http.ServerResponse) => Promise<Call>} */
  const relay = async (request, response) => {
    const { method, headers, url: path = "" } = request;
    /** @type {Call} */
    const call = { method, path, headers, body: null };
    try {
      const body = await buffer(request);
      if (body.length) call.body = JSON.parse(body.toString());
      const onward = http.request(buyer + path, { method, headers: { ...headers, host: new URL(buyer).host } });
      const [reply] = await once(onward.end(body), "response");
      Object.assign(call, { status: reply.statusCode, receipt: reply.headers["earnest-receipt"], reply: "" });
      response.writeHead(reply.statusCode, reply.headers);
      for await (const chunk of reply) {
        call.reply += chunk;
        response.write(chunk);
      }
      response.end();
    } catch (error) {
      Object.assign(call, { status: undefined, reply: String(error) });
      response.destroy();
    }
    return call;
  };
  const server = http.createServer((request, response) => calls.push(relay(request, response)));
  return { url: `http://127.0.0.1:${await listen(server)}`, calls: () => Promise.all(calls) };
}

/** @type {(command: string[], cwd: string, env: NodeJS.ProcessEnv) => Promise<{ended: number | string, out: string, all: string}>} */
async function run([program, ...args], cwd, env) {
  const limit = { timeout: COMMAND_SECONDS * 1000, killSignal: /** @type {const} */ ("SIGKILL") };
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"], ...limit });
  let [out, all] = ["", ""];
  child.stdout.on("data", (chunk) => ((out += chunk), (all += chunk)));
  child.stderr.on("data", (chunk) => (all += chunk));
  const [code, signal] = await once(child, "exit");
  // A grandchild may hold the pipes open.
  if (!child.stdout.closed) await Promise.race([once(child.stdout, "close"), sleep(1000)]);
  return { ended: code ?? signal, out, all };
}

/** @type {(sandbox: Sandbox, calls: Call[]) => Promise<void>} */
async function checkReceipts(sandbox, calls) {
  const folder = `${sandbox.dir}-receipts`;
  fs.mkdirSync(folder);
  for (const [index, { path, receipt }] of calls.entries()) {
    assert(receipt, `a call to ${path} has no receipt`);
    fs.writeFileSync(`${folder}/${index}.json`, JSON.stringify(await ask(sandbox, `/earnest/receipts/${receipt}`)));
  }
  const { ended, all } = await run([binary, "verify", folder, "--trust", `${sandbox.dir}/trust.json`], folder, {});
  assert(ended === 0, `earnest verify ended with ${ended}:\n${all}`);
}

/**
 * Gives one agent the task, in a fresh home.
 * @param {Case} it
 * @param {Sandbox} sandbox
 */
async function attempt(it, sandbox) {
  const home = `${sandbox.dir}-home`;
  const project = `${home}/project`;
  const ticket = `T-${randomInt(100_000, 1_000_000)}`;
  fs.mkdirSync(project, { recursive: true });
  fs.writeFileSync(`${project}/notes.txt`, `ticket: ${ticket}\n${OLD}\n`);
  fs.writeFileSync(`${project}/swatch.png`, BLUE_PNG, "base64");
  // Codex works only in a repository.
  execFileSync("git", ["init", "--quiet"], { cwd: project, stdio: "pipe" });

  const tap = await startTap(sandbox.buyer);
  const { env, commands } = it.prepare({ buyer: tap.url, key: sandbox.key, home, tools, python });
  const results = [];
  for (const command of commands) {
    const result = await run(command, project, { PATH: process.env.PATH, HOME: home, ...env });
    fs.appendFileSync(`${home}.log`, result.all);
    results.push(result);
    if (result.ended !== 0) break;
  }
  const calls = (await tap.calls()).filter(({ method }) => method === "POST");
  fs.writeFileSync(`${home}.jsonl`, calls.map((call) => `${JSON.stringify(call)}\n`).join(""));
  return { ticket, results, calls, notes: fs.readFileSync(`${project}/notes.txt`, "utf8") };
}

/**
 * A check throws if anything is wrong, and otherwise returns words for the report.
 * @typedef {(outcome: Awaited<ReturnType<typeof attempt>>, sandbox: Sandbox) => Promise<string>} Check
 */

/** @type {(audited: boolean) => Check} */
const finishes = (audited) => async ({ ticket, results, calls, notes }, sandbox) => {
  // Agents work around some refusals, by dropping a feature or a title, so each one counts as a failure.
  for (const { path, body, status, reply } of calls) {
    assert(status === 200, `${path} for ${body?.model} gave ${status ?? "no reply"}: ${reply}`);
  }
  for (const { ended, all } of results) assert(ended === 0, `it ended with ${ended}:\n${all.slice(-600)}`);
  assert(notes === `ticket: ${ticket}\n${NEW}\n`, `the file holds ${JSON.stringify(notes)}`);
  assert(results[0].out.includes(ticket), `it answered ${JSON.stringify(results[0].out)}`);
  await checkReceipts(sandbox, calls);
  const { challenges, spent } = await ask(sandbox, "/earnest/status");
  assert(audited ? challenges : !challenges, `the buyer asked ${challenges} questions of its own`);
  return `${calls.length} receipts, ${challenges} challenges, $${(spent / 1e6).toFixed(2)}`;
};

/** @type {Check} */
async function showsTheReason({ results: [{ all }] }) {
  assert(all.includes("over the ceiling"), `it hid the buyer's reason, and said: ${all.trim().slice(-600)}`);
  return "it showed the buyer's reason";
}

const ONE_OF_EACH = CASES.filter((it, index) => it.agent !== CASES[index - 1]?.agent);
const ROUNDS = [
  { round: "unaudited", cases: CASES, options: ["--no-audit"], check: finishes(false) },
  { round: "audited", cases: CASES, options: [], check: finishes(true) },
  { round: "refused", cases: ONE_OF_EACH, options: ["--no-audit", "--ceiling", "0.001"], check: showsTheReason },
];

async function main() {
  assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "the agents may run only where there is no network");
  const solver = await startSandbox("solver", ["--no-audit", "--price", "0.000001"]);
  const upstream = await startUpstream(solver);
  /** @type {Record<string, Call[]>} */
  const seen = {};
  let [tried, failed] = [0, 0];

  for (const { round, cases, options, check } of ROUNDS) {
    for (const it of cases) {
      const name = `${it.agent} ${it.model} ${round}`;
      if (!new RegExp(process.env.ONLY ?? "").test(name)) continue;
      const began = Date.now();
      tried += 1;
      // Each has its own, so that its deals are shaped by its own requests.
      const sandbox = await startSandbox(name.replace(/\W/g, "-"), [...upstream, ...options]);
      try {
        const outcome = await attempt(it, sandbox);
        const summary = await check(outcome, sandbox);
        if (round === "unaudited") (seen[it.agent] ??= []).push(...outcome.calls);
        console.log(`ok      ${name}: ${summary}, ${Math.round((Date.now() - began) / 1000)} s`);
      } catch (error) {
        failed += 1;
        console.log(`FAILED  ${name}: ${error instanceof Error ? error.message : error}`);
      }
      await sandbox.stop();
    }
  }
  await solver.stop();

  assert(tried, "ONLY matches no case");
  if (failed) {
    console.log(`${failed} of ${tried} failed. The logs and requests are in ${scratch}`);
    return 1;
  }
  if (process.env.RECORD) for (const [agent, calls] of Object.entries(seen)) writeShapes(agent, calls);
  fs.rmSync(scratch, { recursive: true });
  return 0;
}

main().then(process.exit);
