// Draws the report that `earnest verify --html` has put in the page.

{
  /** @type {View} */
  const view = JSON.parse(find("data", HTMLScriptElement).text);
  find("file", HTMLElement).textContent = view.report.file ?? "";
  find("report", HTMLElement).replaceChildren(drawReport(view));
}
