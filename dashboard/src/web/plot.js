// Plots an audit's two bets: up toward a release, and down toward a deficit.

/**
 * @typedef {object} Step
 * @property {number} t
 * @property {boolean} passed
 * @property {boolean} released
 * @property {number} toward_release
 * @property {number} toward_deficit
 */

/** @typedef {{p0: number, p1: number, steps: Step[]}} Trail */

const PLOT = { width: 720, height: 252, side: 10, middle: 126, reach: 100, fewest: 20 };

/** @param {Step[]} steps */
function drawPlot(steps) {
  const { width, height, side, middle, reach, fewest } = PLOT;
  const first = (steps[0]?.t ?? 1) - 1;
  const span = Math.max(steps.length, fewest);
  /** @param {number} t */
  const x = (t) => side + ((t - first) / span) * (width - 2 * side);
  /** @param {number} hundredths Above the middle, or below it. */
  const y = (hundredths) => middle - (hundredths / 100) * reach;

  /** @type {(tone: string, points: string[]) => Element[]} */
  const bet = (tone, points) => {
    const line = `M${x(first)} ${middle}${points.map((point) => `L${point}`).join("")}`;
    const area = shape("path", { class: `area ${tone}`, d: `${line}V${middle}Z` });
    return [area, shape("path", { class: `bet ${tone}`, d: line })];
  };
  /** @type {(tone: string, level: number, label: string) => Element[]} */
  const threshold = (tone, level, label) => [
    shape("path", { class: `threshold ${tone}`, d: `M${side} ${y(level)}H${width - side}` }),
    shape("text", { class: tone, x: side, y: y(level) + (level > 0 ? -11 : 18) }, label),
  ];
  // A release spends the evidence, so the bet starts again from the middle.
  const effort = steps.flatMap(({ t, toward_release, released }) =>
    (released ? [100, 0] : [toward_release]).map((level) => `${x(t)} ${y(level)}`),
  );
  const deficit = steps.map(({ t, toward_deficit }) => `${x(t)} ${y(-toward_deficit)}`);
  const marks = steps.flatMap(({ t, passed, released, toward_deficit }) => [
    released && shape("circle", { class: "release good", cx: x(t), cy: y(100), r: 4 }),
    !passed && shape("circle", { class: "miss bad", cx: x(t), cy: y(-toward_deficit), r: 3 }),
  ]);
  const range = steps.length > 0 ? `challenges ${first + 1} to ${first + steps.length}` : "no challenge yet";
  return shape(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The evidence, ${range}` },
    shape("path", { class: "axis", d: `M${side} ${middle}H${width - side}` }),
    ...threshold("good", 100, "Release: what is held is paid"),
    ...threshold("bad", -100, "Deficit: refund and penalty"),
    ...bet("good", effort),
    ...bet("bad", deficit),
    ...marks,
    shape("text", { class: "range", x: width - side, y: y(-100) + 18 }, range),
  );
}
