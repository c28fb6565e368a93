// The timeline's controls. The address is the only record of the view.
"use strict";

const SHORTEST_MS = 100;
const LONGEST_MS = 50 * 365 * 86400e3;
const byId = (id) => document.getElementById(id);
const plot = byId("plot");
const boxes = (name) => [...document.querySelectorAll(`input[name=${name}]`)];
const among = (all, names) => all.filter(({ name }) => names.includes(name));
// The first view is asked for while the browser compiles Plotly.
const plotlyLoaded = new Promise((done) => addEventListener("DOMContentLoaded", done));
let shown, loading;

// A time with no zone is UTC.
function toMs(text) {
  const time = String(text).trim().replace(" ", "T");
  return Date.parse(/T[\d:.]+$/.test(time) ? `${time}Z` : time);
}
const toText = (ms) => new Date(ms).toISOString().slice(0, -1);

function view() {
  const query = new URLSearchParams(location.search);
  const listed = (name, usual) => (query.has(name) ? query.getAll(name).filter(Boolean) : usual);
  return {
    start: toMs(query.get("start") ?? LAKE.usual.start),
    end: toMs(query.get("end") ?? LAKE.usual.end),
    sites: listed("site", LAKE.usual.sites),
    channels: listed("channel", LAKE.usual.channels),
  };
}

function queryOf({ start, end, sites, channels }, none = []) {
  const pairs = (name, values) => (values.length ? values : none).map((value) => [name, value]);
  const span = [["start", toText(start)], ["end", toText(end)]];
  return `${new URLSearchParams([...span, ...pairs("site", sites), ...pairs("channel", channels)])}`.replaceAll("%3A", ":");
}

function go(change) {
  const wanted = { ...view(), ...change };
  const middle = (wanted.start + wanted.end) / 2;
  const length = Math.min(LONGEST_MS, Math.max(SHORTEST_MS, wanted.end - wanted.start));
  history.pushState(null, "", `?${queryOf({ ...wanted, start: middle - length / 2, end: middle + length / 2 }, [""])}`);
  load();
}

function move({ shift = 0, scale = 1, seconds }, centre) {
  const { start, end } = view();
  const middle = centre ?? (start + end) / 2 + shift * (end - start);
  const length = seconds ? 1000 * seconds : scale * (end - start);
  go({ start: middle - length / 2, end: middle + length / 2 });
}

function complain(message) {
  Object.assign(byId("fault"), { textContent: message, hidden: !message });
}

async function load() {
  const wanted = view();
  for (const box of boxes("site")) box.checked = wanted.sites.includes(box.value);
  for (const box of boxes("channel")) box.checked = wanted.channels.includes(box.value);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  plot.ariaBusy = true;
  try {
    if (Number.isNaN(wanted.end - wanted.start)) throw new Error("The address does not give two times.");
    shown = { ...wanted, found: await (await ask(`/api/timeline?${queryOf(wanted)}`, { signal })).json() };
    complain("");
    await draw();
  } catch (error) {
    if (signal.aborted) return;
    complain(error.message);
  }
  plot.ariaBusy = false;
}

async function draw() {
  if (!shown) return;
  await plotlyLoaded;
  const { start, end, sites, channels, found } = shown;
  const range = [start, end].map(toText);
  const isFirst = !plot.data;
  const chosen = { sources: among(LAKE.sources, sites), channels: among(LAKE.channels, channels) };
  await Plotly.react(plot, figure(found, { ...chosen, range, limits: LAKE.limits }));
  if (isFirst) listen();

  const isThinned = Object.values(found.series).some(({ lines }) => Object.values(lines).some(({ dx }) => dx));
  byId("level").textContent = isThinned
    ? "Lines pass through the lowest and highest value at each pixel, so no extreme is hidden."
    : "Every sample is drawn. Frequency is the clean series; “as recorded” has the files’ own frames.";
  byId("span").textContent = `${lengthInWords(end - start)} from ${range[0].slice(0, 19).replace("T", " ")} UTC`;
  byId("in-view").textContent = `${found.count.toLocaleString("en")} disturbance${found.count === 1 ? "" : "s"} in view`;
  byId("in-view").href = `/disturbances?start=${range[0]}&end=${range[1]}`;
  byId("moment").href = `/event?time=${toText((start + end) / 2)}`;
}

function listen() {
  plot.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    const [start, end] = plot.layout.xaxis.range.map(toMs);
    go({ start, end });
  });
  // An answer that came during a drag or a scroll would put the view back.
  plot.on("plotly_relayouting", () => loading.abort());
  plot.on("plotly_doubleclick", () => move({ scale: 3 }));
  plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata && openLabelling(customdata, load));
}

byId("choices").onchange = () => {
  const ticked = (name) => boxes(name).filter((box) => box.checked).map((box) => box.value);
  go({ sites: ticked("site"), channels: ticked("channel") });
};
for (const button of document.querySelectorAll("#moves button")) button.onclick = () => move(button.dataset);
byId("all").onclick = () => {
  const ends = among(LAKE.sources, view().sites).flatMap(({ start, end }) => [toMs(start), toMs(end) + 1000]);
  if (ends.length) go({ start: Math.min(...ends), end: Math.max(...ends) });
};
byId("jump").onsubmit = (submission) => {
  submission.preventDefault();
  const text = submission.target.elements.time.value;
  if (!/^\s*\d{4}-/.test(text) || Number.isNaN(toMs(text))) return complain("Write a time as 2026-06-23 19:00:17, in UTC.");
  if (text.includes(":")) move({ seconds: 120 }, toMs(text));
  else move({ seconds: 86400 }, toMs(text) + 43200e3);
};

const KEYS = { ArrowLeft: { shift: -0.5 }, ArrowRight: { shift: 0.5 }, "-": { scale: 3 }, "+": { scale: 1 / 3 }, "=": { scale: 1 / 3 } };
addEventListener("keydown", (press) => {
  const isTaken = press.target.closest("form, dialog") || press.ctrlKey || press.metaKey || press.altKey;
  if (KEYS[press.key] && !isTaken) move(KEYS[press.key]);
});
addEventListener("popstate", load);
addEventListener("resize", () => plot.data && Plotly.Plots.resize(plot));
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
load();
