// How each agent is pointed at a buyer. docs/coding-agents.md gives the same settings.

const fs = require("node:fs");
const path = require("node:path");
const { TASK } = require("./model.cjs");

/**
 * @typedef {{buyer: string, key: string, home: string, tools: string, python: string}} Place
 * The first command does the task. Any others go on with its conversation, to have it counted or compacted.
 * @typedef {{env: Record<string, string>, commands: string[][]}} Launch
 * @typedef {{agent: string, model: string, prepare: (place: Place) => Launch}} Case
 */

// The programs are run from their platforms' packages, because no install script has linked them.
const PLATFORM = `linux-${process.arch}`;

/** @type {(file: string, text: string) => void} */
function write(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

/** @type {Case["prepare"]} */
function claudeCode({ buyer, key, tools }) {
  // This mode is the default in a terminal, and adds to each request.
  const claude = [`${tools}/node_modules/@anthropic-ai/claude-code-${PLATFORM}/claude`, "--permission-mode", "auto"];
  return {
    env: { ANTHROPIC_BASE_URL: buyer, ANTHROPIC_API_KEY: key, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    commands: [
      [...claude, "-p", TASK],
      [...claude, "--continue", "-p", "/context"],
      [...claude, "--continue", "-p", "/compact"],
    ],
  };
}

/** @type {(...options: string[]) => Case["prepare"]} */
const codex = (...options) => ({ buyer, key, home, tools }) => {
  write(`${home}/.codex/config.toml`, `
model_provider = "earnest"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.earnest]
name = "Earnest"
base_url = "${buyer}/v1"
env_key = "EARNEST_API_KEY"
`);
  const exec = [`${tools}/node_modules/.bin/codex`, "exec", "--sandbox", "workspace-write", ...options];
  return {
    env: { EARNEST_API_KEY: key },
    commands: [
      [...exec, TASK],
      [...exec, "-c", "model_auto_compact_token_limit=1000", "resume", "--last", "Say it again."],
    ],
  };
};

/** @type {(model: string) => Case["prepare"]} */
const opencode = (model) => ({ buyer, key, home, tools }) => {
  const options = { baseURL: `${buyer}/v1`, apiKey: "{env:EARNEST_API_KEY}" };
  const earnest = { npm: "@ai-sdk/openai-compatible", options, models: { "open-coder": {} } };
  const provider = { anthropic: { options }, openai: { options }, earnest };
  write(`${home}/.config/opencode/opencode.json`, JSON.stringify({ model, provider, autoupdate: false, share: "disabled" }));
  return {
    env: { EARNEST_API_KEY: key, OPENCODE_DISABLE_MODELS_FETCH: "1" },
    commands: [[`${tools}/node_modules/opencode-${PLATFORM}/bin/opencode`, "run", TASK]],
  };
};

/** @type {Case["prepare"]} */
const agentsSdk = ({ buyer, key, tools, python }) => ({
  env: {
    OPENAI_BASE_URL: `${buyer}/v1`,
    OPENAI_API_KEY: key,
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    PYTHONPATH: `${tools}/python`,
  },
  commands: [[python, `${__dirname}/agent.py`, TASK]],
});

/** @type {Case[]} */
exports.CASES = [
  { agent: "claude-code", model: "default", prepare: claudeCode },
  { agent: "codex", model: "default", prepare: codex() },
  { agent: "codex", model: "gpt-5.5", prepare: codex("-m", "gpt-5.5") },
  ...["anthropic/claude-sonnet-4-6", "openai/gpt-5.5", "earnest/open-coder"].map((model) => ({
    agent: "opencode",
    model,
    prepare: opencode(model),
  })),
  { agent: "agents-sdk", model: "default", prepare: agentsSdk },
];
