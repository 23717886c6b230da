// The dashboard's figures and tables. Money is in millionths of a dollar.

/**
 * @typedef {object} Deal
 * @property {string} id
 * @property {string} model
 * @property {string} stage
 * @property {boolean} audited
 * @property {boolean} disputed
 * @property {number} deposit
 * @property {number} billed
 * @property {number} paid
 */

/**
 * @typedef {object} Status
 * @property {"screening" | "buying" | "stopped"} state
 * @property {string | null} detail
 * @property {string | null} failed_check
 * @property {number} requests
 * @property {number} challenges
 * @property {number} budget
 * @property {number} spent
 * @property {number} held
 * @property {number} released
 * @property {number} refunded
 * @property {number} slashed
 * @property {Deal[]} deals
 */

/**
 * @typedef {object} Bought
 * @property {string} id
 * @property {number} cursor
 * @property {string} purpose
 * @property {number} placed
 * @property {number} price
 * @property {string | null} outcome
 */

/** @param {Status} status */
function drawState({ state, detail }) {
  const tone = /** @type {const} */ ({ buying: "good", screening: "busy", stopped: "bad" })[state];
  return [pill(state, tone), element("span", "muted", detail)];
}

/** @param {Status} status */
function drawFigures({ budget, spent, held, released, refunded, slashed }) {
  /** @type {(title: string, amount: number, ...notes: Child[]) => Element} */
  const figure = (title, amount, ...notes) =>
    element("div", "card figure", element("h3", "", title), element("strong", "", dollars(amount)), ...notes);
  /** @param {string} text */
  const note = (text) => element("p", "muted", text);
  return [
    figure("Spent", spent, note(`of a budget of ${dollars(budget)}`)),
    figure("Held", held, note("until there is evidence of effort")),
    figure("Released", released, note("to the seller")),
    figure("Recovered", refunded + slashed, note(`${dollars(slashed)} of it from the bond`)),
  ];
}

/**
 * @param {Deal[]} deals
 * @param {(deal: Deal) => void} plot
 * @param {(deal: Deal) => void} examine
 */
function drawDeals(deals, plot, examine) {
  const rows = deals.map((deal) => [
    element("code", "", deal.id.slice(2, 10)),
    shorten(deal.model, 32),
    element("span", "", pill(deal.stage, deal.stage === "active" ? "good" : ""), deal.disputed && pill("disputed", "bad")),
    dollars(deal.deposit),
    dollars(deal.billed),
    dollars(deal.paid),
    element(
      "span",
      "muted",
      deal.audited ? link("Plot", () => plot(deal)) : "unaudited",
      (deal.audited || deal.disputed) && link(deal.disputed ? "Dispute" : "Evidence", () => examine(deal)),
    ),
  ]);
  return table(["Deal", "Model", "Stage", "Deposit", "Billed", "Paid", ""], rows, "No deal has been opened yet.");
}

/**
 * @param {Bought[]} receipts
 * @param {(receipt: Bought) => void} examine
 */
function drawReceipts(receipts, examine) {
  const rows = receipts.map((receipt) => [
    element("code", "", `${receipt.id.slice(0, 8)} #${receipt.id.split("-")[1]}`),
    receipt.purpose,
    receipt.outcome && pill(receipt.outcome, receipt.outcome === "pass" ? "good" : "bad"),
    new Date(receipt.placed * 1000).toLocaleString(),
    dollars(receipt.price),
    link("Checks", () => examine(receipt)),
  ]);
  return table(["Receipt", "For", "Grade", "Ordered", "Price", ""], rows, "There is no receipt here.");
}

/**
 * @param {string[]} titles
 * @param {Child[][]} rows
 * @param {string} empty
 */
function table(titles, rows, empty) {
  if (rows.length === 0) return element("p", "muted empty", empty);
  /** @type {(tag: "th" | "td", cells: Child[]) => Element} */
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", row("th", titles)), body);
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function link(label, action) {
  const button = element("button", "link", label);
  button.addEventListener("click", action);
  return button;
}
