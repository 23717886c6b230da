// Chromium, with a page that fails its test if it logs an error or asks for anything outside.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

/**
 * @param {string} home What every URL that the page asks for must begin with.
 * @param {(page: Page) => Promise<void>} test
 */
async function withPage(home, test) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1168, height: 800 } });
    page.setDefaultTimeout(90_000);
    /** @type {string[]} */
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.text().includes("Policy") && problems.push(message.text()));
    await page.route("**", (route) => {
      if (route.request().url().startsWith(home)) return route.continue();
      problems.push(`asked for ${route.request().url()}`);
      return route.abort();
    });
    await test(page).finally(() => assert.deepEqual(problems, []));
  } finally {
    await browser.close();
  }
}

/**
 * Saves a picture in the folder that EARNEST_SCREENSHOTS names, if it is set.
 * @param {Page} page
 * @param {string} name
 */
async function screenshot(page, name) {
  const folder = process.env.EARNEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png` });
}

/**
 * Asserts that a valid receipt's report is drawn, with `prompt` as text.
 * @param {Page} page
 * @param {string} prompt
 */
async function assertReceipt(page, prompt) {
  await assertValid(page);
  assert.deepEqual(await page.locator(".graph .name").allTextContents(), ["request", "call", "answer"]);
  assert.equal(await page.locator(".turn pre").textContent(), prompt);
}

/**
 * Asserts that a valid report is drawn, and that the image in the tests' markup is not.
 * @param {Page} page
 */
async function assertValid(page) {
  assert.equal(await page.locator(".verdict h2").textContent(), "valid");
  assert.ok((await page.locator(".checks .good").allTextContents()).includes("✓ price"));
  assert.equal(await page.locator("img").count(), 0);
}

module.exports = { assertReceipt, assertValid, screenshot, withPage };
