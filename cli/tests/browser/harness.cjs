// Reads a harness's answer in both pages. Arguments: the buyer's URL and key, the receipt's HTML file, and the answer.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { assertValid, screenshot, withPage } = require("./support.cjs");

const [buyer, key, file, answer] = process.argv.slice(2);
const url = pathToFileURL(file).href;

/** @param {import("./support.cjs").Page} page */
async function assertAnswer(page) {
  await assertValid(page);
  assert.equal(await page.locator("pre.answer").textContent(), answer);
}

withPage(url, async (page) => {
  await page.goto(url);
  await assertAnswer(page);
  await screenshot(page, "harness");
}).then(() =>
  withPage(buyer, async (page) => {
    await page.goto(`${buyer}/earnest/dashboard`);
    await page.fill("#key", key);
    await page.press("#key", "Enter");
    await page.getByRole("button", { name: "Checks" }).click();
    await assertAnswer(page);
  }),
);
