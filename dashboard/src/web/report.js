// Draws what `earnest verify` found in a receipt or a bundle.

/** @typedef {{items: number, passed: number, failed: number, missing: number}} Tally */

/**
 * @typedef {object} Examined
 * @property {string} [file]
 * @property {"valid" | "invalid" | "unreadable"} result
 * @property {string} summary
 * @property {{name: string, passed: boolean}[]} checks
 * @property {{node?: string | null} | null} failure
 * @property {string[]} caveats What a valid file cannot show.
 * @property {string} [seller]
 * @property {string} [buyer]
 * @property {string} [deal]
 * @property {number} [price]
 * @property {{input: number, output: number} | null} [usage]
 * @property {string} [text] A model's answer, or a harness's JSON.
 * @property {{kind: string, screen?: Tally, audit?: Tally}} [finding]
 */

/**
 * @typedef {object} Purchase
 * @property {string} method
 * @property {string} path
 * @property {string} body It may be only the start.
 * @property {number} bytes
 * @property {number | null} sealed_at_ms
 * @property {GraphNode[]} nodes
 */

/** @typedef {{report: Examined, purchase: Purchase | null}} View */

/** @param {View} view */
function drawReport({ report, purchase }) {
  const { result, summary, checks, failure, caveats, finding, text } = report;
  // A bundle can be sound and still be bad news.
  const [verdict, sound] = finding?.kind === "deficit" ? ["Deficit proved", false] : [result, result === "valid"];
  const marks = checks.map(({ name, passed }) => pill(`${passed ? "✓" : "✗"} ${name}`, passed ? "good" : "bad"));
  const graph = purchase && purchase.nodes.length > 0 && drawGraph(purchase.nodes, failure?.node);
  return element(
    "article",
    "report",
    element("div", `verdict ${sound ? "good" : "bad"}`, element("h2", "", verdict), element("p", "", summary)),
    drawFacts(report, purchase),
    part("Checks", marks.length > 0 && element("div", "checks", ...marks)),
    part("Not proved", caveats.length > 0 && element("ul", "", ...caveats.map((it) => element("li", "", it)))),
    part("Screen", finding?.screen && drawTally(finding.screen)),
    part("Audit", finding?.audit && drawTally(finding.audit)),
    part("Graph", graph),
    part(result === "valid" ? "Request" : "Request, as the file claims it", purchase && drawRequest(purchase)),
    part("Answer", typeof text === "string" && element("pre", "answer", text)),
  );
}

/**
 * @param {string} title
 * @param {Child} content
 */
function part(title, content) {
  return content && element("section", "", element("h3", "", title), content);
}

/**
 * @param {Examined} report
 * @param {Purchase | null} purchase
 */
function drawFacts({ result, seller, buyer, deal, price, usage }, purchase) {
  const sealed = result === "valid" && purchase?.sealed_at_ms;
  const facts = Object.entries({
    Price: price !== undefined && dollars(price),
    Tokens: usage && `${usage.input} in, ${usage.output} out`,
    Sealed: sealed && new Date(sealed).toUTCString(),
    Seller: seller,
    Buyer: buyer,
    Deal: deal,
  });
  const rows = facts.flatMap(([name, value]) => (value ? [element("dt", "", name), element("dd", "", value)] : []));
  return rows.length > 0 && element("dl", "", ...rows);
}

/** @param {Tally} tally */
function drawTally({ items, passed, failed, missing }) {
  const bar = element("div", "tally");
  for (const [tone, count] of Object.entries({ good: passed, bad: failed, unknown: missing })) {
    bar.appendChild(element("span", tone)).style.flexGrow = String(count);
  }
  const words = `${items} items: ${passed} passed, ${failed} failed, ${missing} not shown`;
  return element("div", "", bar, element("p", "muted", words));
}

/** @param {Purchase} purchase */
function drawRequest({ method, path, body, bytes }) {
  const turns = turnsOf(body).map(({ role, content }) =>
    element("div", "turn", element("span", "muted", role), element("pre", "", content)),
  );
  const title = element("summary", "", `${method} ${path}, ${bytes.toLocaleString("en-US")} bytes`);
  const exact = element("details", "", title, element("pre", "", body));
  exact.open = turns.length === 0;
  return element("div", "", ...turns, exact);
}

/**
 * The conversation in a body of any of the LLM APIs, or nothing.
 * @param {string} body
 * @returns {{role: string, content: string}[]}
 */
function turnsOf(body) {
  /** @param {unknown} value */
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  try {
    const { system, instructions, messages, input } = JSON.parse(body);
    const opening = system ?? instructions;
    /** @type {{role?: unknown, content?: unknown}[]} */
    const turns = messages ?? (typeof input === "string" ? [{ role: "user", content: input }] : input);
    return [...(opening ? [{ role: "system", content: opening }] : []), ...turns].map((turn) => ({
      role: plain(turn.role ?? "item"),
      content: plain(turn.content ?? turn),
    }));
  } catch {
    return [];
  }
}
