// Drives the official TypeScript SDKs through a buyer, and prints how many answers it bought.
//
// usage: agent.ts SCENARIO API_KEY OPENAI_BUYER_URL ANTHROPIC_BUYER_URL

import assert from "node:assert/strict";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [scenario, apiKey, openaiUrl, anthropicUrl] = process.argv.slice(2);
const model = "simulated-1";
const schema = { type: "object" as const, properties: { city: { type: "string" } }, required: ["city"] };
const expectedCall = ["weather", { city: "simulated" }];
const afterTheTool = /The tool returned: sunny$/;

const gpt = new OpenAI({ baseURL: `${openaiUrl}/v1`, apiKey });
const claude = new Anthropic({ baseURL: anthropicUrl, apiKey });
let answers = 0;

const user = (content: string): { role: "user"; content: string } => ({ role: "user", content });

async function bought<T>(reply: PromiseLike<T>): Promise<T> {
  answers += 1;
  return await reply;
}

async function chat(streamed: boolean): Promise<void> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [user("Please call weather")];
  const tools = [{ type: "function" as const, function: { name: "weather", parameters: schema } }];
  const request = { model, messages, tools, reasoning_effort: "low" as const };
  const api = gpt.chat.completions;
  const send = (): Promise<OpenAI.ChatCompletion> =>
    bought(streamed ? api.stream(request).finalChatCompletion() : api.create(request));

  const { message } = (await send()).choices[0];
  const call = message.tool_calls?.[0];
  assert(call?.type === "function");
  assert.deepEqual([call.function.name, JSON.parse(call.function.arguments)], expectedCall);
  messages.push(message, { role: "tool", tool_call_id: call.id, content: "sunny" });
  assert.match((await send()).choices[0].message.content ?? "", afterTheTool);
}

async function messages(streamed: boolean): Promise<void> {
  const messages: Anthropic.MessageParam[] = [user("Please call weather")];
  const tools = [{ name: "weather", input_schema: schema }];
  const thinking = { type: "enabled" as const, budget_tokens: 1024 };
  const request = { model, messages, tools, thinking, max_tokens: 2048 };
  const send = (): Promise<Anthropic.Message> =>
    bought(streamed ? claude.messages.stream(request).finalMessage() : claude.messages.create(request));

  const { content } = await send();
  const [thought, call] = content;
  assert(thought.type === "thinking" && thought.thinking && thought.signature && call.type === "tool_use");
  assert.deepEqual([call.name, call.input], expectedCall);
  const result = { type: "tool_result" as const, tool_use_id: call.id, content: "sunny" };
  messages.push({ role: "assistant", content }, { role: "user", content: [result] });
  const last = (await send()).content.at(-1);
  assert(last?.type === "text");
  assert.match(last.text, afterTheTool);
}

async function responses(streamed: boolean): Promise<void> {
  const tools = [{ type: "function" as const, name: "weather", parameters: schema, strict: false }];
  const send = (input: OpenAI.Responses.ResponseInput, previous_response_id?: string) => {
    const request = { model, tools, reasoning: { effort: "low" as const }, input, previous_response_id };
    const api = gpt.responses;
    return bought<OpenAI.Responses.Response>(streamed ? api.stream(request).finalResponse() : api.create(request));
  };

  const question = user("Please call weather");
  const first = await send([question]);
  const [reasoning, call] = first.output;
  assert(reasoning.type === "reasoning" && reasoning.summary.length > 0 && call.type === "function_call");
  assert.deepEqual([call.name, JSON.parse(call.arguments)], expectedCall);
  const result = { type: "function_call_output" as const, call_id: call.call_id, output: "sunny" };
  // One way to go on names the stored response, and the other sends its items back.
  const last = (await (streamed ? send([result], first.id) : send([question, reasoning, call, result]))).output.at(-1);
  assert(last?.type === "message" && last.content[0].type === "output_text");
  assert.match(last.content[0].text, afterTheTool);
}

type Raw = (text: string, stream: boolean) => Promise<unknown>;

// Raw calls, whose iterators would say nothing of a stream that just ends.
const raw: Raw[] = [
  (text, stream) => gpt.chat.completions.create({ model, messages: [user(text)], stream }),
  (text, stream) => gpt.responses.create({ model, input: text, stream }),
  (text, stream) => claude.messages.create({ model, max_tokens: 512, messages: [user(text)], stream }),
];

async function raises(call: Raw, prompt: string, streamed: boolean, ...causes: string[]): Promise<void> {
  let events = 0;
  const read = async (): Promise<void> => {
    const reply = await call(prompt, streamed);
    for await (const _ of streamed ? (reply as AsyncIterable<unknown>) : []) events += 1;
  };
  await assert.rejects(read, (error: unknown) => {
    assert(error instanceof OpenAI.APIError || error instanceof Anthropic.APIError, String(error));
    const said = `${error.message} ${JSON.stringify(error.error)}`;
    assert(causes.every((cause) => said.includes(cause)), said);
    return true;
  });
  assert.equal(events > 0, streamed);
}

async function honest(): Promise<void> {
  for (const streamed of [false, true]) {
    for (const conversation of [chat, messages, responses]) await conversation(streamed);
  }
  for (const list of [await gpt.models.list(), await claude.models.list()]) {
    assert.deepEqual(list.data.map(({ id }) => id), [model]);
  }
  assert((await claude.messages.countTokens({ model, messages: [user("Hello")] })).input_tokens > 0);
  for (const call of raw) await raises(call, "simulate events=8 cut_after=5 pause_ms=200", true, "closing event");
  for (const call of raw.slice(1)) await raises(call, "x".repeat(32 << 20), false, "413", "request_too_large");
}

// A retry would find the buyer stopped, and raise `earnest_stopped` instead.
async function fraud(): Promise<void> {
  for (const streamed of [false, true]) {
    for (const call of raw) {
      await raises(call, "Hello", streamed, "earnest_verification_failed", "the price check failed");
      await fetch(`${openaiUrl}/earnest/resume`, { method: "POST", headers: { "x-api-key": apiKey } });
    }
  }
}

await { honest, fraud }[scenario as "honest" | "fraud"]();
console.log(answers);
