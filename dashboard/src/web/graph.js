// Draws a route's graph, from the request on the left to the answer on the right.

/**
 * @typedef {object} GraphNode
 * @property {string} name
 * @property {string} kind
 * @property {string} detail
 * @property {number[]} inputs The places in the list of the nodes that it reads.
 */

const BOX = { width: 168, height: 52, across: 44, down: 16 };

/**
 * @param {GraphNode[]} nodes They have no cycle.
 * @param {string | null | undefined} failed The id of the node that failed a check.
 */
function drawGraph(nodes, failed) {
  const columns = columnsOf(nodes);
  const rows = columns.map((column, index) => columns.slice(0, index).filter((other) => other === column).length);
  const tallest = Math.max(...rows) + 1;
  const places = columns.map((column, index) => {
    const spare = tallest - columns.filter((other) => other === column).length;
    return { x: 1 + column * (BOX.width + BOX.across), y: 1 + (rows[index] + spare / 2) * (BOX.height + BOX.down) };
  });

  const height = tallest * (BOX.height + BOX.down);
  const edges = nodes.flatMap(({ inputs }, index) =>
    inputs.map((input) => drawEdge(places[input], places[index], height - 2)),
  );
  // A node inside a map or a purchase has an id that begins with that node's name.
  const culprit = failed?.split(/[^\w-]/)[0];
  const boxes = nodes.map((node, index) => drawNode(node, places[index], node.name === culprit));
  const width = Math.max(...places.map(({ x }) => x)) + BOX.width + 1;
  const drawing = { class: "graph", viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": "The graph" };
  const svg = shape("svg", drawing, ...edges, ...boxes);
  // It shrinks to fit only while it can still be read.
  svg.style.minWidth = `${width * 0.65}px`;
  return element("div", "scroll", svg);
}

/**
 * Each node goes one column after the last of its inputs.
 * @param {GraphNode[]} nodes
 */
function columnsOf(nodes) {
  /** @type {number[]} */
  const known = [];
  /** @type {(index: number) => number} */
  const column = (index) => (known[index] ??= 1 + Math.max(-1, ...nodes[index].inputs.map(column)));
  return nodes.map((_, index) => column(index));
}

/** @typedef {{x: number, y: number}} Point */

/**
 * An edge that skips a column passes below every box, at the height `lane`.
 * @param {Point} from
 * @param {Point} to
 * @param {number} lane
 */
function drawEdge(from, to, lane) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  /** @type {(x: number, start: number, end: number) => string} Crosses the gap that starts at `x`. */
  const cross = (x, start, end) => `C${x + BOX.across / 2} ${start} ${x + BOX.across / 3} ${end} ${x + BOX.across} ${end}`;
  const lastGap = x2 - BOX.across;
  const way = lastGap > x1 ? `${cross(x1, y1, lane)}H${lastGap}${cross(lastGap, lane, y2)}` : cross(x1, y1, y2);
  return shape("path", { class: "edge", d: `M${x1} ${y1}${way}m-6 -4l6 4l-6 4` });
}

/**
 * @param {GraphNode} node
 * @param {Point} place
 * @param {boolean} failed
 */
function drawNode({ name, kind, detail }, { x, y }, failed) {
  return shape(
    "g",
    { class: `node ${kind} ${failed ? "failed" : ""}`, transform: `translate(${x} ${y})` },
    shape("title", {}, `${name} (${kind}) ${detail}`),
    shape("rect", { width: BOX.width, height: BOX.height, rx: 9 }),
    shape("text", { x: 12, y: detail ? 22 : 31, class: "name" }, shorten(name, 17)),
    shape("text", { x: 12, y: 39, class: "detail" }, shorten(detail, 24)),
  );
}
