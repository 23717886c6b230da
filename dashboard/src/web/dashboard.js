// Asks the buyer for its state, and acts on what its user does.

const POLL_MS = 1000;

const session = {
  key: "",
  /** The deal that the user has chosen to plot. */
  deal: "",
  /** What the receipts are listed from, and what the next page would be. */
  page: "",
  nextPage: "",
};

/** @type {Map<string, string>} What each panel was last drawn from. */
const drawn = new Map();

/**
 * @param {string} path
 * @param {string} [body]
 */
async function ask(path, body) {
  const headers = { authorization: `Bearer ${session.key}`, "content-type": "application/json" };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body, cache: "no-store" });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("that is not the buyer's key");
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error.message : await response.text());
}

/**
 * Redraws a panel only if its data has changed, so that focus and selection stay.
 * @param {string} id
 * @param {unknown} data
 * @param {() => (Node | string)[]} draw
 */
function update(id, data, draw) {
  const print = JSON.stringify(data);
  if (drawn.get(id) !== print) find(id, HTMLElement).replaceChildren(...draw());
  drawn.set(id, print);
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
function showFailure(error) {
  update("state", messageOf(error), () => [pill("not connected", "bad"), element("span", "muted", messageOf(error))]);
}

async function refresh() {
  /** @type {Status} */
  const status = await (await ask("/earnest/status")).json();
  update("state", [status.state, status.detail], () => drawState(status));
  update("figures", status, () => drawFigures(status));
  update("counts", status, () => [`${status.requests} requests, ${status.challenges} challenges`]);
  /** @param {Deal} deal */
  const examineDeal = ({ id }) => examine(`/earnest/deals/${id}/report`, `/earnest/deals/${id}/bundle`, id);
  update("deals", status.deals, () => [drawDeals(status.deals, ({ id }) => choose({ deal: id }), examineDeal)]);
  await Promise.all([refreshPlot(status.deals), refreshReceipts(), refreshModels()]);
}

/** @param {Partial<typeof session>} choice */
function choose(choice) {
  Object.assign(session, choice);
  refresh().catch(showFailure);
}

/** @param {Deal[]} deals */
async function refreshPlot(deals) {
  const deal = deals.find(({ id }) => id === session.deal) ?? deals.find(({ audited }) => audited);
  // The buyer replays the whole audit for this, so it is asked only when the deal has moved.
  if (drawn.get("plot") === JSON.stringify(deal ?? null)) return;
  /** @type {Trail | undefined} */
  const trail = deal && (await (await ask(`/earnest/deals/${deal.id}/trail`)).json());
  update("plot", deal ?? null, () => [drawPlot(trail?.steps ?? [])]);
  find("plotted", HTMLElement).textContent =
    deal && trail ? `deal ${deal.id.slice(2, 10)}, promised to pass ${percent(trail.p0)}` : "no audited deal yet";
}

async function refreshReceipts() {
  /** @type {Bought[]} */
  const receipts = await (await ask(`/earnest/receipts${session.page}`)).json();
  const last = receipts.at(-1);
  session.nextPage = last ? `?before=${last.cursor}` : session.page;
  /** @param {Bought} receipt */
  const examineReceipt = ({ id }) => examine(`/earnest/receipts/${id}/report`, `/earnest/receipts/${id}`, id);
  update("receipts", receipts, () => [drawReceipts(receipts, examineReceipt)]);
}

/** The seller may be down, which leaves the rest of the page working. */
async function refreshModels() {
  if (drawn.has("model")) return;
  /** @type {{data: {id: string}[]} | null} */
  const models = await ask("/v1/models").then((response) => response.json(), () => null);
  if (!models) return;
  update("model", models, () => models.data.map(({ id }) => new Option(id)));
  suggestSample();
}

function suggestSample() {
  const [model, path] = [find("model", HTMLSelectElement).value, find("path", HTMLSelectElement).value];
  const turns = [{ role: "user", content: "Hello" }];
  const rest = {
    "/v1/chat/completions": { max_completion_tokens: 4096, messages: turns },
    "/v1/messages": { max_tokens: 4096, messages: turns },
    "/v1/responses": { max_output_tokens: 4096, input: turns },
  }[path];
  find("sample", HTMLTextAreaElement).value = JSON.stringify({ model, ...rest }, null, 2);
}

/**
 * Has the buyer check a file anew, and shows what it found.
 * @param {string} report
 * @param {string} file
 * @param {string} name
 */
async function examine(report, file, name) {
  const [place, waiting] = [find("report", HTMLElement), element("p", "muted empty", "Checking…")];
  /** @param {unknown} error */
  const explain = (error) => element("p", "muted empty", messageOf(error));
  place.replaceChildren(waiting);
  find("save", HTMLButtonElement).onclick = () => save(file, name).catch((error) => place.prepend(explain(error)));
  find("dialog", HTMLDialogElement).showModal();
  waiting.replaceWith(await ask(report).then((response) => response.json()).then(drawReport, explain));
}

/**
 * @param {string} file
 * @param {string} name
 */
async function save(file, name) {
  const href = URL.createObjectURL(await (await ask(file)).blob());
  Object.assign(element("a", ""), { href, download: `${name}.json` }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} what Either `audits` or `calibrations`. */
async function start(what) {
  const body = JSON.parse(find("sample", HTMLTextAreaElement).value);
  const response = await ask(`/earnest/${what}`, JSON.stringify({ path: find("path", HTMLSelectElement).value, body }));
  /** @type {{p0: number, p1: number} | null} */
  const profile = await response.json();
  if (!profile) return "Started. Once the seller is screened, challenges go out among your agent's requests.";
  return `Calibrated: the seller must pass ${percent(profile.p0)}, and ${percent(profile.p1)} counts as degraded.`;
}

find("start", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  const [button, outcome] = [event.submitter, find("started", HTMLElement)];
  if (!(button instanceof HTMLButtonElement)) return;
  [button.disabled, outcome.textContent] = [true, "Working…"];
  outcome.textContent = await start(button.value).catch(messageOf);
  button.disabled = false;
});
find("model", HTMLSelectElement).addEventListener("change", suggestSample);
find("path", HTMLSelectElement).addEventListener("change", suggestSample);
find("newest", HTMLButtonElement).addEventListener("click", () => choose({ page: "" }));
find("older", HTMLButtonElement).addEventListener("click", () => choose({ page: session.nextPage }));

find("unlock", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  session.key = find("key", HTMLInputElement).value.trim();
  try {
    await refresh();
  } catch (error) {
    return showFailure(error);
  }
  find("unlock", HTMLFormElement).remove();
  find("board", HTMLElement).hidden = false;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!document.hidden) await refresh().catch(showFailure);
  }
});
