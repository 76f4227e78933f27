// The sweep's table of bars, and its chart of time against window.
const scenarioName = (scenario) => `${scenario.traffic}, ${bytesText(scenario.block_bytes)} a pair`;

const METERS = [
  ["fan-in", "peak_fan_in", (count) => count || "–"],
  ["staged", "peak_staged_bytes", bytesText],
  ["granted", "peak_granted_bytes", bytesText],
  ["credit wait", "credit_wait_us", timeText],
  ["resent", "retransmissions", rounded],
];

// A tail far beyond all medians is cut off, so that it does not flatten them.
function timeBar(scenario, result) {
  const longest = (field) => Math.max(...scenario.results.map((each) => each[field]));
  const end = Math.max(Math.min(longest("p99_us"), 1.6 * longest("median_us")), scenario.bound_us);
  const width = 300;
  const x = (us) => ((width - 1) * us) / end;
  return svg("svg", {width, height: 19, class: result.pacing ? "blue" : "orange"},
    svg("rect", {y: 4, width: x(result.median_us), height: 11, class: "solid"}),
    svg("path", {d: `M0 9.5H${x(result.p99_us)}M${x(result.p95_us)} 6v7`, class: "line"}),
    scenario.bound_us ? svg("path", {d: `M${x(scenario.bound_us)} 0v19`, class: "line green"}) : []);
}

function resultRow(scenario, result) {
  const meters = METERS.map(([, field, text]) => {
    const part = result[field] / Math.max(...scenario.results.map((each) => each[field]), 1e-9);
    return html("td", {class: "meter", style: `--part: ${100 * part}%`}, text(result[field]));
  });
  const name = result.algorithm === result.schedule ? result.schedule : `${result.schedule} (${result.algorithm})`;
  const row = html("tr", {},
    html("th", {}, result.pacing ? name : "", result.wrong ? html("b", {class: "red"}, " WRONG RESULTS") : []),
    html("td", {class: `left ${result.pacing ? "blue" : "orange"}`}, result.pacing ? "on" : "off"),
    html("td", {}, timeBar(scenario, result)),
    ["median_us", "p95_us", "p99_us"].map((field) => html("td", {}, timeText(result[field]))),
    html("td", {}, result.ratio_to_bound?.toFixed(2) ?? "–"),
    meters);
  row.addEventListener("click", () => showMeasuredFlow(scenario, result));
  return row;
}

function showResults(scenario) {
  const heading = (name, style = "") => html("th", {class: style}, name);
  const head = html("thead", {}, html("tr", {},
    heading("schedule", "left"), heading("pacing", "left"),
    heading(["time", scenario.bound_us ? html("span", {class: "green"}, " | bandwidth bound") : ""], "left"),
    ["median", "P95", "P99", "/ bound", ...METERS.map(([name]) => name)].map((name) => heading(name))));
  const groups = [...new Set(scenario.results.map((result) => result.schedule))].map((schedule) =>
    html("tbody", {class: schedule === scenario.winner ? "winner" : ""},
      scenario.results.filter((result) => result.schedule === schedule).map((result) => resultRow(scenario, result))));
  byId("results").replaceChildren(head, ...groups);

  const winner = scenario.results.find((result) => result.schedule === scenario.winner);
  const ratio = scenario.bound_us
    ? `, which is ${winner.ratio_to_bound.toFixed(2)} times the bandwidth bound of ${timeText(scenario.bound_us)}` : "";
  byId("verdict").replaceChildren(
    "With pacing on, the choice is ", html("b", {}, winner.schedule), `: ${timeText(winner.median_us)}${ratio}.`);
  showMeasuredFlow(scenario, winner);
}

// For each order and pacing, its results by window. `linear` is the staggered order with no limit.
function windowSeries(scenario) {
  const windowOf = ({schedule}) => (schedule === "linear" ? Infinity : Number(schedule.split(":")[1]));
  return [["staggered", /^(window:|linear)/, ""], ["same order", /^same-order:/, "dashed"]]
    .flatMap(([order, pattern, dash]) => [true, false].map((pacing) => ({
      name: `${order}, pacing ${pacing ? "on" : "off"}`,
      style: `${pacing ? "blue" : "orange"} ${dash}`,
      points: scenario.results.filter((result) => result.pacing === pacing && pattern.test(result.schedule))
        .map((result) => ({window: windowOf(result), us: result.median_us})).sort((a, b) => a.window - b.window),
    })))
    .filter((series) => series.points.length > 0);
}

function showWindows(scenario) {
  const all = windowSeries(scenario);
  const points = all.flatMap((series) => series.points);
  const windows = [...new Set(points.map((point) => point.window))].sort((a, b) => a - b);
  byId("windows").hidden = windows.length < 2;
  if (windows.length < 2) return;

  const [left, right, top, bottom] = [70, 760, 10, 230];
  const highest = Math.max(...points.map((point) => point.us), scenario.bound_us);
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(highest / 5))).find((s) => 5 * s >= highest);
  const ticks = Array.from({length: Math.ceil(highest / step) + 1}, (_, index) => index * step);
  const x = (window) => left + ((right - left) * (windows.indexOf(window) + 0.5)) / windows.length;
  const y = (us) => bottom - ((bottom - top) * us) / ticks.at(-1);
  const across = (us, style) => svg("path", {d: `M${left} ${y(us)}H${right}`, class: style});
  const label = (x, y, style, text) => svg("text", {x, y, class: `faint ${style}`}, text);

  byId("window-chart").replaceChildren(svg("svg", {width: right + 10, height: bottom + 44, role: "img"},
    ticks.flatMap((us) => [across(us, "rule"), label(left - 8, y(us) + 4, "end", timeText(us))]),
    windows.map((window) => label(x(window), bottom + 18, "middle", window === Infinity ? "unlimited" : window)),
    label((left + right) / 2, bottom + 38, "middle", "transfers in flight on each rank"),
    scenario.bound_us ? across(scenario.bound_us, "line green") : [],
    all.map(({style, points}) => svg("g", {class: style},
      svg("polyline", {points: points.map(({window, us}) => `${x(window)},${y(us)}`).join(" "), class: "line"}),
      points.map(({window, us}) =>
        svg("circle", {cx: x(window), cy: y(us), r: 3.5, class: "solid"}, svg("title", {}, timeText(us))))))));
  byId("window-legend").replaceChildren("Median time:", ...all.map(({style, name}) => legendKey(style, name)),
    scenario.bound_us ? legendKey("green", "bandwidth bound") : "");
}

function showSweep({scenarios}) {
  byId("sweep").hidden = false;
  const largest = scenarios.reduce((best, each) => (each.block_bytes > best.block_bytes ? each : best));
  offer(byId("scenarios"), scenarios.map(scenarioName), (index) => {
    showResults(scenarios[index]);
    showWindows(scenarios[index]);
  }, scenarios.indexOf(largest));
}
