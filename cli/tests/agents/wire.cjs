// The three APIs' replies, plain and streamed, as their providers write them.

const { randomBytes } = require("node:crypto");

/**
 * A call to a tool. `input` is text for a free-form tool, and `search` marks Responses' own tool search.
 * @typedef {{name: string, input: object | string, namespace?: string, search?: boolean}} ToolCall
 * @typedef {{text: string, call?: ToolCall}} Turn
 * @typedef {{fresh: number, cached: number, visible: number, reasoning: number}} Tokens
 * @typedef {{whole: object, events: string[]}} Reply
 * @typedef {(request: any, turn: Turn, tokens: Tokens) => Reply} Writer
 */

const THOUGHT = "Working out the next step.";

const id = (/** @type {string} */ prefix) => prefix + randomBytes(12).toString("hex");
const sealed = () => randomBytes(48).toString("base64");
const now = () => Math.floor(Date.now() / 1000);
const pieces = (/** @type {string} */ text) => text.match(/[^]{1,48}/gu) ?? [];
/** @type {(type: string, fields?: object) => string} */
const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

/** @type {Writer} */
function messages(request, { text, call }, { fresh, cached, visible, reasoning }) {
  /** @type {{block: object, empty: object, deltas: object[]}[]} */
  const parts = [];
  if (reasoning) {
    const thinking = request.thinking?.display === "omitted" ? "" : THOUGHT;
    const signature = sealed();
    parts.push({
      block: { type: "thinking", thinking, signature },
      empty: { thinking: "", signature: "" },
      deltas: [{ type: "thinking_delta", thinking }, { type: "signature_delta", signature }],
    });
  }
  parts.push({
    block: { type: "text", text },
    empty: { text: "" },
    deltas: pieces(text).map((text) => ({ type: "text_delta", text })),
  });
  if (call) {
    parts.push({
      block: { type: "tool_use", id: id("toolu_"), name: call.name, input: call.input, caller: { type: "direct" } },
      empty: { input: {} },
      deltas: pieces(JSON.stringify(call.input)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
    });
  }

  const input = Math.min(fresh, 4);
  const counts = {
    input_tokens: input,
    cache_creation_input_tokens: fresh - input,
    cache_read_input_tokens: cached,
    output_tokens: visible + reasoning,
  };
  const cache_creation = { ephemeral_5m_input_tokens: fresh - input, ephemeral_1h_input_tokens: 0 };
  const usage = { ...counts, cache_creation, service_tier: "standard" };
  const head = { id: id("msg_"), type: "message", role: "assistant", model: request.model };
  const stop = { stop_reason: call ? "tool_use" : "end_turn", stop_sequence: null };
  const begun = { ...head, content: [], stop_reason: null, stop_sequence: null, usage: { ...usage, output_tokens: 1 } };
  return {
    whole: { ...head, content: parts.map(({ block }) => block), ...stop, usage },
    events: [
      event("message_start", { message: begun }),
      event("ping"),
      ...parts.flatMap(({ block, empty, deltas }, index) => [
        event("content_block_start", { index, content_block: { ...block, ...empty } }),
        ...deltas.map((delta) => event("content_block_delta", { index, delta })),
        event("content_block_stop", { index }),
      ]),
      event("message_delta", { delta: stop, usage: counts }),
      event("message_stop"),
    ],
  };
}

/** @type {Writer} */
function responses(request, { text, call }, { fresh, cached, visible, reasoning }) {
  /** @type {[string, object][]} */
  const steps = [];
  /** @type {object[]} */
  const output = [];
  /** @type {(item: {id: string} & Record<string, unknown>, empty: object, between?: [string, object][]) => void} */
  const add = (item, empty, between = []) => {
    const output_index = output.push(item) - 1;
    const status = "status" in item ? "in_progress" : undefined;
    steps.push(["output_item.added", { output_index, item: { ...item, ...empty, status } }]);
    for (const [type, fields] of between) steps.push([type, { item_id: item.id, output_index, ...fields }]);
    steps.push(["output_item.done", { output_index, item }]);
  };
  /** @type {(type: string, field: string, text: string, rest?: object) => [string, object][]} */
  const spelled = (type, field, text, rest) => [
    ...pieces(text).map((delta) => /** @type {[string, object]} */ ([`${type}.delta`, { ...rest, delta }])),
    [`${type}.done`, { ...rest, [field]: text }],
  ];

  if (reasoning) {
    const part = { type: "summary_text", text: THOUGHT };
    add({ id: id("rs_"), type: "reasoning", summary: [part], encrypted_content: sealed() }, { summary: [] }, [
      ["reasoning_summary_part.added", { summary_index: 0, part: { ...part, text: "" } }],
      ...spelled("reasoning_summary_text", "text", THOUGHT, { summary_index: 0 }),
      ["reasoning_summary_part.done", { summary_index: 0, part }],
    ]);
  }
  const status = "completed";
  const part = { type: "output_text", text, annotations: [], logprobs: [] };
  const phase = call ? "commentary" : "final_answer";
  add({ id: id("msg_"), type: "message", status, role: "assistant", phase, content: [part] }, { content: [] }, [
    ["content_part.added", { content_index: 0, part: { ...part, text: "" } }],
    ...spelled("output_text", "text", text, { content_index: 0, logprobs: [] }),
    ["content_part.done", { content_index: 0, part }],
  ]);
  if (call) {
    const { name, namespace, input } = call;
    const common = { status, call_id: id("call_") };
    if (call.search) {
      add({ id: id("tsc_"), type: "tool_search_call", ...common, execution: "client", arguments: input }, {});
    } else if (typeof input === "string") {
      const item = { id: id("ctc_"), type: "custom_tool_call", ...common, name, namespace, input };
      add(item, { input: "" }, spelled("custom_tool_call_input", "input", input));
    } else {
      const item = { id: id("fc_"), type: "function_call", ...common, name, namespace, arguments: JSON.stringify(input) };
      add(item, { arguments: "" }, spelled("function_call_arguments", "arguments", item.arguments));
    }
  }

  const head = {
    id: id("resp_"),
    object: "response",
    created_at: now(),
    model: request.model,
    error: null,
    incomplete_details: null,
    instructions: request.instructions ?? null,
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    service_tier: request.service_tier ?? "default",
    store: request.store ?? true,
    tool_choice: request.tool_choice ?? "auto",
    tools: request.tools ?? [],
  };
  const usage = {
    input_tokens: fresh + cached,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: visible + reasoning,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: fresh + cached + visible + reasoning,
  };
  const begun = { response: { ...head, status: "in_progress", output: [], usage: null } };
  const whole = { ...head, status, output, usage };
  steps.unshift(["created", begun], ["in_progress", begun]);
  steps.push(["completed", { response: whole }]);
  const events = steps.map(([type, fields], sequence_number) => event(`response.${type}`, { sequence_number, ...fields }));
  return { whole, events };
}

/** @type {Writer} */
function chat(request, { text, call }, { fresh, cached, visible, reasoning }) {
  const head = { id: id("chatcmpl-"), created: now(), model: request.model };
  const usage = {
    prompt_tokens: fresh + cached,
    completion_tokens: visible + reasoning,
    total_tokens: fresh + cached + visible + reasoning,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens_details: { reasoning_tokens: reasoning },
  };
  const finish_reason = call ? "tool_calls" : "stop";
  const reasoning_content = reasoning ? THOUGHT : undefined;
  const tool = call && { id: id("call_"), type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } };
  const message = { role: "assistant", content: text, reasoning_content, tool_calls: tool && [tool] };

  /** @type {object[]} */
  const deltas = [{ role: "assistant", content: "", reasoning_content }, ...pieces(text).map((content) => ({ content }))];
  if (tool) {
    deltas.push({ tool_calls: [{ index: 0, ...tool, function: { ...tool.function, arguments: "" } }] });
    for (const piece of pieces(tool.function.arguments)) {
      deltas.push({ tool_calls: [{ index: 0, function: { arguments: piece } }] });
    }
  }
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    ...(request.stream_options?.include_usage ? [{ choices: [], usage }] : []),
  ];
  const data = chunks.map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    events: [...data, "[DONE]"].map((line) => `data: ${line}\n\n`),
  };
}

/** @type {Record<string, Writer | undefined>} */
exports.WRITERS = { "/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat };
