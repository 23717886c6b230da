// A scripted model, which leads each agent through one task with that agent's own tools.

const { buffer } = require("node:stream/consumers");
const { WRITERS } = require("./wire.cjs");

/** @typedef {import("./wire.cjs").ToolCall} ToolCall */
/** @typedef {import("./wire.cjs").Turn} Turn */

const TASK = "In notes.txt, change the colour to that of swatch.png, and tell me the ticket number.";
const [OLD, NEW] = ["colour: red", "colour: blue"];
const PATCH = `*** Begin Patch\n*** Update File: notes.txt\n@@\n-${OLD}\n+${NEW}\n*** End Patch\n`;

/**
 * The calls that do the task, for an agent with these tools. Where it can, an agent also loads a deferred tool and
 * looks at an image, because both change the shape of its requests.
 * @param {string[]} tools
 * @returns {ToolCall[]}
 */
function plan(tools) {
  if (tools.includes("Read")) {
    return [
      { name: "Read", input: { file_path: "notes.txt" } },
      { name: "ToolSearch", input: { query: "select:TaskStop", max_results: 1 } },
      { name: "Read", input: { file_path: "swatch.png" } },
      { name: "Edit", input: { file_path: "notes.txt", old_string: OLD, new_string: NEW } },
    ];
  }
  if (tools.includes("exec_command")) {
    return [
      { name: "exec_command", input: { cmd: "cat notes.txt" } },
      { name: "tool_search", input: { query: "goal", limit: 1 }, search: true },
      { name: "view_image", input: { path: "swatch.png" } },
      { name: "apply_patch", input: PATCH },
    ];
  }
  // Codex's newer models reach the same tools through JavaScript.
  if (tools.includes("exec")) {
    return [
      'text((await tools.exec_command({ cmd: "cat notes.txt" })).output)',
      'image(await tools.view_image({ path: "swatch.png" }))',
      `await tools.apply_patch(${JSON.stringify(PATCH)})`,
    ].map((input) => ({ name: "exec", namespace: "functions", input }));
  }
  if (tools.includes("read")) {
    return [
      { name: "read", input: { filePath: "notes.txt" } },
      { name: "read", input: { filePath: "swatch.png" } },
      tools.includes("edit")
        ? { name: "edit", input: { filePath: "notes.txt", oldString: OLD, newString: NEW } }
        : { name: "apply_patch", input: { patchText: PATCH } },
    ];
  }
  if (tools.includes("read_file")) {
    return [
      { name: "read_file", input: { path: "notes.txt" } },
      { name: "edit_file", input: { path: "notes.txt", old: OLD, new: NEW } },
    ];
  }
  return [];
}

/** @type {(holder: any) => string[]} */
const toolNames = (holder) =>
  (holder.tools ?? []).flatMap((/** @type {any} */ tool) => [tool.name ?? tool.function?.name, ...toolNames(tool)]);

/** @type {(turn: any) => any[]} */
const parts = ({ content }) => (typeof content === "string" ? [{ text: content }] : (content ?? []));

/**
 * @param {any} request
 * @param {(question: string) => Promise<string>} solve
 * @returns {Promise<Turn>}
 */
async function decide(request, solve) {
  const given = request.messages ?? request.input;
  /** @type {any[]} */
  const turns = typeof given === "string" ? [{ role: "user", content: given }] : given;
  const transcript = JSON.stringify(turns);
  if (!transcript.includes("notes.txt")) {
    const question = turns.filter((turn) => turn.role === "user").flatMap(parts).at(-1);
    return { text: await solve(question?.text ?? "") };
  }

  const isCall = (/** @type {any} */ it) => it.tool_calls || /^tool_use$|_call$/.test(it.type);
  const made = turns.flatMap((turn) => [turn, ...parts(turn)]).filter(isCall).length;
  const answered = transcript.includes("The ticket number is");
  const call = answered ? undefined : plan([request, ...turns].flatMap(toolNames))[made];
  if (call) return { text: `Step ${made + 1}.`, call };
  // Only the file has the number, so a right answer shows that the agent read it.
  const ticket = transcript.match(/T-\d{6}/);
  return { text: ticket ? `The ticket number is ${ticket}, from notes.txt.` : "A change to notes.txt" };
}

/**
 * Makes the handler for a server. Whatever is not the task is an audit's question, which goes to `solve`.
 * @param {(question: string) => Promise<string>} solve
 * @returns {(request: import("node:http2").Http2ServerRequest, response: import("node:http2").Http2ServerResponse) => Promise<void>}
 */
const model = (solve) => async (incoming, response) => {
  /** @type {(status: number, body: object) => void} */
  const send = (status, body) =>
    void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  try {
    const body = await buffer(incoming);
    const path = incoming.url.replace(/\?.*/, "");
    const input = Math.ceil(body.length / 4);
    if (path === "/v1/messages/count_tokens") return send(200, { input_tokens: input });
    const write = WRITERS[path];
    if (!write) return send(404, { error: { type: "not_found_error", message: `no route ${path}` } });

    const request = JSON.parse(body.toString());
    const turn = await decide(request, solve);
    const thinks = request.thinking ? request.thinking.type !== "disabled" : path !== "/v1/messages";
    const limit = request.max_tokens ?? request.max_output_tokens ?? request.max_completion_tokens ?? Infinity;
    const reasoning = thinks && request.reasoning?.effort !== "none" && limit > 1024 ? 64 : 0;
    const visible = Math.min(Math.ceil(JSON.stringify(turn).length / 4), limit - reasoning);
    // Providers cache long prefixes in blocks, and an agent's system prompt and tools are most of its request.
    const cached = input < 2048 ? 0 : Math.floor((input * 0.9) / 128) * 128;
    const { whole, events } = write(request, turn, { fresh: input - cached, cached, visible, reasoning });
    if (!request.stream) return send(200, whole);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) response.write(event);
    response.end();
  } catch (error) {
    send(500, { error: { type: "api_error", message: `the scripted model failed: ${error}` } });
  }
};

module.exports = { TASK, OLD, NEW, model };
