// Turns the agents' requests into small fixtures that keep their shapes and none of their text.

const fs = require("node:fs");

/** @typedef {{path: string, headers: import("node:http").IncomingHttpHeaders, body: any}} Request */

const words = (/** @type {string} */ list) => new Set(list.trim().split(/\s+/));

/** Fields whose strings are an API's own words. Any other string may be an agent's prose or a local path. */
const KEYWORDS = words(`
  context detail display effort execution include keep media_type model permission_mode phase prefix_mismatch_behavior
  role search_content_types service_tier status summary syntax tool_choice ttl type verbosity`);
const NAMES = words("$schema enum format name namespace required tool_name");
const IDS = words("call_id id tool_call_id tool_use_id");
const TEXT = "Some text.";
/** @type {Record<string, string | undefined>} */
const STAND_INS = { arguments: "{}", definition: "start: /.+/", encrypted_content: "c2VhbGVk", signature: "c2lnbmVk" };
/** @type {Record<string, string | undefined>} */
const HEADER_STAND_INS = { authorization: "Bearer key", host: "localhost", "x-api-key": "key" };

/**
 * Every place in a value, with the keyword that stands there, if any.
 * @type {(value: unknown, key?: string) => string[]}
 */
function features(value, key = "") {
  if (Array.isArray(value)) return ["[]", ...value.flatMap((element) => features(element, key))];
  if (!value || typeof value !== "object") return [KEYWORDS.has(key) ? `=${value}` : `:${typeof value}`];
  // One schema is much like another.
  if (key === "parameters" || key === "input_schema") return ["{}"];
  const kind = "type" in value ? value.type : "";
  return Object.entries(value).flatMap(([name, inner]) => features(inner, name).map((rest) => `(${kind}).${name}${rest}`));
}

/**
 * Those elements that have a feature that no earlier one has.
 * @template T
 * @param {T[]} elements
 * @param {(element: T) => string[]} featuresOf
 */
function novel(elements, featuresOf) {
  const seen = new Set();
  return elements.filter((element) => {
    const before = seen.size;
    for (const feature of featuresOf(element)) seen.add(feature);
    return seen.size > before;
  });
}

/** @type {(request: Request) => Request} */
function scrub({ path, headers, body }) {
  /** @type {string[]} */
  const ids = [];
  /** @type {(value: any, key: string) => unknown} */
  const clean = (value, key) => {
    if (Array.isArray(value)) {
      const elements = value.map((element) => clean(element, key));
      return key === "tools" ? novel(elements, features) : elements;
    }
    if (value && typeof value === "object") {
      return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, clean(inner, name)]));
    }
    if (typeof value !== "string" || !value || KEYWORDS.has(key) || NAMES.has(key)) return value;
    if (/^(data:image\/png;base64,)?iVBOR/.test(value)) return value;
    if (!IDS.has(key)) return STAND_INS[key] ?? TEXT;
    if (!ids.includes(value)) ids.push(value);
    return `${value.match(/^[a-z]+_/) ?? ""}${ids.indexOf(value) + 1}`;
  };
  /** @type {(name: string, value: string) => string} */
  const cleanHeader = (name, value) => {
    if (value.startsWith("{")) return "{}";
    if (name.endsWith("-id") || name.endsWith("-affinity")) return "1";
    return HEADER_STAND_INS[name] ?? value.replace(/ \((linux|\w+ \d)[^)]*\)/, " (Linux)");
  };
  const kept = Object.entries(headers).filter(([name]) => name !== "content-length");
  return {
    path,
    headers: Object.fromEntries(kept.map(([name, value]) => [name, cleanHeader(name, String(value))])),
    body: clean(body, ""),
  };
}

/** @type {(name: string, requests: Request[]) => void} */
exports.writeShapes = (name, requests) => {
  const all = requests.map(scrub);
  // A later turn repeats the earlier ones, so going backwards keeps the fewest. The first shapes an audit's questions.
  const kept = novel([...all].reverse(), ({ path, headers, body }) =>
    [...Object.keys(headers), String(headers["anthropic-beta"]), ...features(body)].map((it) => path + body.model + it),
  );
  const lines = all.filter((request, index) => index === 0 || kept.includes(request));
  fs.writeFileSync(`${__dirname}/../../../llm/tests/agents/${name}.jsonl`, lines.map((it) => `${JSON.stringify(it)}\n`).join(""));
};
