"use strict";
// Names and logs reach the page through `append` alone, so they are always text.
const byId = (id) => document.getElementById(id);
const { title, tally, cells } = JSON.parse(byId("data").textContent);
const distinct = (values) => [...new Set(values)];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("plot").namespaceURI, tag), attributes, children);

function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}
const error = (value) => (value ? value.toExponential(1) : "0");
const seconds = (value) => `${value.toFixed(1)} s`;

for (const cell of cells) {
  const decisive = (cell.errors ?? []).filter((it) => it.decisive);
  cell.label = `${cell.recipe}/${cell.target}`;
  cell.size = cell.files?.length ? cell.files.reduce((sum, file) => sum + file.size, 0) : null;
  cell.error = decisive.length ? Math.max(...decisive.map((it) => it.relative)) : null;
  cell.words = [cell.label, cell.reason, cell.precision, cell.repairs].join(" ").toLowerCase();
}

function gist(cell) {
  const attempts = cell.attempts?.length ?? 0;
  if (cell.size === null) return attempts ? `${attempts} attempt${attempts > 1 ? "s" : ""}` : "\u00a0";
  return [bytes(cell.size), cell.error === null ? null : error(cell.error)].filter(Boolean).join(" \u00b7 ");
}

function drawGrid(shown) {
  const targets = distinct(shown.map((cell) => cell.target));
  const byLabel = new Map(shown.map((cell) => [cell.label, cell]));
  const button = (cell) => {
    cell.button ??= html("button", { class: cell.status, title: cell.label }, cell.status, html("small", {}, gist(cell)));
    cell.button.onclick = () => choose(cell);
    return cell.button;
  };
  const rows = distinct(shown.map((cell) => cell.recipe)).map((recipe) => {
    const row = targets.map((target) => byLabel.get(`${recipe}/${target}`));
    return html("tr", {}, html("th", { scope: "row" }, recipe), row.map((cell) => html("td", {}, cell && button(cell))));
  });
  const head = [shown.length ? "model" : "Nothing matches.", ...targets].map((name) => html("th", { scope: "col" }, name));
  byId("grid").replaceChildren(html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows));
}

// A logarithmic axis from `from` to `to` pixels, over whole decades.
function axis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...values))));
  const step = Math.ceil((high - low) / 7);
  return {
    place: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
    ticks: Array.from({ length: Math.floor((high - low) / step) + 1 }, (_, n) => 10 ** (low + n * step)),
  };
}

function drawPlot(shown) {
  const points = shown.filter((cell) => cell.size && cell.error !== null);
  const precisions = distinct(points.map((cell) => cell.precision)).sort();
  byId("legend").replaceChildren(...precisions.map((name) => html("span", { class: name }, name)));
  byId("legend").append(points.length ? "Relative error of the worst output." : "No artifact here has a measured error.");
  byId("plot").replaceChildren();
  byId("plot").style.display = points.length ? "" : "none";
  if (!points.length) return;
  // An exact match has no logarithm, so it gets a row of its own under the axis.
  const errors = points.map((cell) => cell.error).filter(Boolean);
  const exact = errors.length < points.length;
  const x = axis(points.map((cell) => cell.size), 52, 455);
  const y = axis(errors.length ? errors : [1e-7], exact ? 185 : 205, 10);
  const height = (value) => (value ? y.place(value) : 205);
  const columns = x.ticks.map((tick) => [
    svg("line", { x1: x.place(tick), x2: x.place(tick), y1: 10, y2: 205 }),
    svg("text", { x: x.place(tick), y: 223, "text-anchor": "middle" }, bytes(tick)),
  ]);
  const rows = [...y.ticks, ...(exact ? [0] : [])].map((tick) => [
    svg("line", { x1: 52, x2: 455, y1: height(tick), y2: height(tick) }),
    svg("text", { x: 44, y: height(tick) + 4, "text-anchor": "end" }, tick ? tick.toExponential(0) : "exact"),
  ]);
  const dots = points.map((cell) => {
    const at = { cx: x.place(cell.size), cy: height(cell.error), r: points.length > 200 ? 2.5 : 4.5 };
    cell.dot = svg("circle", { ...at, class: cell.precision }, svg("title", {}, `${cell.label}: ${gist(cell)}`));
    cell.dot.onclick = () => choose(cell);
    return cell.dot;
  });
  fill(byId("plot"), {}, [columns, rows, dots]);
}

const list = (lines) => lines.length > 0 && html("ul", {}, lines.map((line) => html("li", {}, line)));
const section = (name, content) => content && [html("h3", {}, name), content];
const tableRow = (tag, values) => html("tr", {}, values.map((value) => html(tag, {}, value)));

function facts(cell) {
  const tool = cell.toolchain;
  const rows = [
    ["toolchain", tool && [tool.name, tool.version, cell.precision, tool.executor, tool.gpu].filter(Boolean).join(", ")],
    ["size", cell.size !== null && `${bytes(cell.size)} in ${cell.files.map((file) => file.path).join(", ")}`],
    ["time", cell.seconds > 0 && seconds(cell.seconds) + (cell.cached ? ", in an earlier run (cached)" : "")],
    ["inference", cell.latency_ms && `${cell.latency_ms} ms`],
  ];
  return html("table", {}, rows.map(([name, value]) => value && html("tr", {}, html("th", {}, name), html("td", {}, value))));
}

function errorTable(errors) {
  const row = (it) => [it.output, error(it.relative), it.decisive ? error(it.tolerance) : "had no say", error(it.absolute)];
  const head = tableRow("th", ["output", "relative", "tolerance", "absolute"]);
  return errors.length > 0 && html("table", {}, head, errors.map((it) => tableRow("td", row(it))));
}

function attempt(cell, it) {
  const href = it.log && `./${`${cell.label}/${it.log}`.split("/").map(encodeURIComponent).join("/")}`;
  const outcome = html("strong", { class: it.outcome }, it.outcome);
  const repairs = distinct(it.repairs.map((line) => line.split(":")[0])).join(", ");
  return html("div", {},
    html("p", {}, `${it.number}. `, outcome, ` in ${seconds(it.seconds)}`, repairs && `, with ${repairs}`, " ", href && html("a", { href }, "log")),
    list(it.findings.map((finding) => `${finding.severity}: ${finding.message}${finding.count > 1 ? ` (${finding.count} times)` : ""}`)),
    it.lines.length > 0 && html("pre", {}, it.lines.join("\n")),
  );
}

function choose(cell) {
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  for (const node of [cell.button, cell.dot]) node?.classList.add("chosen");
  if (cell.dot?.isConnected) byId("plot").append(cell.dot); // above its neighbours
  cell.button?.scrollIntoView({ block: "nearest", inline: "nearest" });
  const attempts = cell.attempts ?? [];
  byId("detail").replaceChildren();
  fill(byId("detail"), {}, [
    html("h2", {}, `${cell.label}: `, html("strong", { class: cell.status }, cell.status)),
    cell.reason && html("p", {}, cell.reason),
    facts(cell),
    section("Errors against the original", errorTable(cell.errors ?? [])),
    section("Repairs", list(cell.repairs ?? [])),
    section("Notes", list(cell.notes ?? [])),
    section("Attempts", attempts.length > 0 && html("div", {}, attempts.map((it) => attempt(cell, it)))),
  ]);
}

function draw() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const status = byId("status").value;
  const shown = cells.filter((cell) => (!status || cell.status === status) && words.every((word) => cell.words.includes(word)));
  byId("tally").textContent = shown.length < cells.length ? `${tally}; showing ${shown.length}` : tally;
  drawGrid(shown);
  drawPlot(shown);
}

document.title = `${title}: ${tally}`;
byId("title").textContent = title;
fill(byId("status"), {}, distinct(cells.map((cell) => cell.status)).map((status) => html("option", {}, status)));
byId("search").oninput = byId("status").onchange = draw;
draw();
if (cells.length) choose(cells.find((cell) => !cell.ok) ?? cells[0]);
