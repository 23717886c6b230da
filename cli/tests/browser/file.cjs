// Opens what `earnest verify --html` wrote. Arguments: the file, and the prompt of its receipt.

const { pathToFileURL } = require("node:url");
const { assertReceipt, screenshot, withPage } = require("./support.cjs");

const [file, prompt] = process.argv.slice(2);
const url = pathToFileURL(file).href;

withPage(url, async (page) => {
  await page.goto(url);
  await assertReceipt(page, prompt);
  await screenshot(page, "file");
});
