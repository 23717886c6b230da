// Uses the dashboard of a buyer that has bought nothing yet. Arguments: its URL, its key, and a prompt with markup.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { assertReceipt, screenshot, withPage } = require("./support.cjs");

const [buyer, key, prompt] = process.argv.slice(2);
const headers = { authorization: `Bearer ${key}` };

async function status() {
  return (await fetch(`${buyer}/earnest/status`, { headers })).json();
}

/** Buys one call, and tells whether the buyer still buys. */
async function buy(/** @type {string} */ model) {
  const body = JSON.stringify({ model, max_completion_tokens: 4096, messages: [{ role: "user", content: prompt }] });
  const response = await fetch(`${buyer}/v1/chat/completions`, { method: "POST", headers, body });
  await response.text();
  return response.ok;
}

withPage(buyer, async (page) => {
  await page.goto(`${buyer}/earnest/dashboard`);
  await page.fill("#key", "another key");
  await page.press("#key", "Enter");
  await page.locator("#state", { hasText: "that is not the buyer's key" }).waitFor();
  assert.ok(await page.locator("#board").isHidden());

  await page.fill("#key", key);
  await page.press("#key", "Enter");
  await page.getByText("No deal has been opened yet.").waitFor();
  await page.getByRole("button", { name: "Calibrate" }).click();
  await page.getByText(/^Calibrated: the seller must pass \d/).waitFor();
  await page.getByRole("button", { name: "Start an audit" }).click();
  await page.locator("#deals tr", { hasText: /active.*Plot/ }).waitFor();

  const model = await page.inputValue("#model");
  while ((await status()).released === 0) assert.ok(await buy(model));
  await page.locator(".plot .release").first().waitFor();
  await page.locator("#receipts tr", { hasText: "request" }).first().getByRole("button").click();
  await assertReceipt(page, prompt);
  await screenshot(page, "receipt");
  const [saved] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
  assert.equal(JSON.parse(readFileSync(await saved.path(), "utf8")).format, "earnest/receipt/1");
  await page.keyboard.press("Escape");

  while (await buy(model));
  await page.locator("#state", { hasText: "stopped" }).waitFor();
  await page.locator("#deals tr", { hasText: /settled.*disputed/ }).waitFor();
  const { refunded, slashed } = await status();
  const recovered = await page.locator(".figure", { hasText: "Recovered" }).locator("strong").textContent();
  assert.ok(slashed > 0);
  assert.equal(Number(recovered?.slice(1)), (refunded + slashed) / 1e6);
  await page.evaluate(() => scrollTo(0, 0));
  await screenshot(page, "dashboard");
  await page.getByRole("button", { name: "Dispute" }).click();
  assert.equal(await page.locator(".verdict h2").textContent(), "Deficit proved");
  await screenshot(page, "dispute");
});
