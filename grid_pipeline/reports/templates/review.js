// Labelling by keyboard. An answer is kept under its event's fields in a labels file, and not under
// its place on the page, so that it outlasts a rebuild that shows other events.

const SKIPPED = "skipped";
const WITHDRAWN = "none";
// The explorer serves this page with a way to save to the lake. One address may serve many lakes.
const IS_SERVED = "saveLabels" in window;
const STORE = `grid-pipeline review ${IS_SERVED ? BUILT_IN : location.pathname}`;
const PAUSE_MS = 1500;
const PLACES = new Map(EVENTS.map((event, place) => [event.fields, place]));
const byId = (id) => document.getElementById(id);
const choices = [...byId("choices").children];
let state, place, pause;
let saving = Promise.resolve();

function restore() {
  state = { answers: {}, downloaded: {}, history: [] };
  try {
    Object.assign(state, JSON.parse(localStorage.getItem(STORE)));
  } catch {
    byId("forgetful").hidden = false;
  }
  // Of an earlier page's answers, only what was never downloaded still matters.
  const toWrite = new Map(lines());
  for (const fields of Object.keys({ ...state.answers, ...state.downloaded })) {
    if (!PLACES.has(fields) && toWrite.get(fields) === state.downloaded[fields]) {
      delete state.answers[fields];
      delete state.downloaded[fields];
    }
  }
  state.history = state.history.filter(({ fields }) => PLACES.has(fields));
  place = nextOpen(0) ?? EVENTS.length - 1;
  show(nextOpen(0) === undefined ? "That was the last event." : "");
}

function keep() {
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    byId("forgetful").hidden = false;
  }
}

function nextOpen(from) {
  const inTurn = EVENTS.map((_, ahead) => (from + ahead) % EVENTS.length);
  return inTurn.find((each) => !state.answers[EVENTS[each].fields]);
}

function labels() {
  return Object.entries(state.answers).filter(([, answer]) => answer !== SKIPPED);
}

// A label that was downloaded and then taken back may have reached the lake, so it is withdrawn.
function lines() {
  const withdrawn = Object.keys(state.downloaded).map((fields) => [fields, WITHDRAWN]);
  return [...new Map([...withdrawn, ...labels()])];
}

function unsaved() {
  return lines().filter(([fields, label]) => state.downloaded[fields] !== label);
}

function answer(label) {
  const { fields, guess, confidence } = EVENTS[place];
  state.history.push({ fields, before: state.answers[fields] });
  state.answers[fields] = label;
  keep();
  const guessed = `The model had said ${guess}, at ${Math.round(100 * confidence)}%.`;
  const said = `Event ${place + 1}: ${label}. ${label === SKIPPED ? "" : guessed}`;
  const open = nextOpen(place);
  place = open ?? place;
  show(open === undefined ? `${said} That was the last event.` : said);
}

function undo() {
  if (!state.history.length) return;
  const { fields, before } = state.history.pop();
  if (before) state.answers[fields] = before;
  else delete state.answers[fields];
  keep();
  place = PLACES.get(fields);
  show("Undone.");
}

function goTo(wanted) {
  place = Math.max(0, Math.min(EVENTS.length - 1, wanted));
  show("");
}

// The lake that holds this page or, for a copy or a served page, the one that it was built in.
function lakeFolder() {
  const here = decodeURIComponent(location.pathname).match(/^(.+)\/reports\/review_page\.html$/);
  const folder = here && location.protocol === "file:" && !location.host ? here[1] : BUILT_IN;
  if (/^\/?[A-Za-z]:/.test(folder)) return `"${folder.replace(/^\//, "")}"`;
  return /^[\w/.-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", `'\\''`)}'`;
}

function download() {
  if (!lines().length) return;
  const text = ["site,time,label", ...lines().map((fields) => fields.join(",")), ""].join("\n");
  // The later of two files wins, so their names sort in the order of their making.
  const name = `labels-${new Date().toISOString().replace(/[-:.Z]/g, "")}.csv`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  state.downloaded = Object.fromEntries(lines());
  keep();
  const program = `grid-pipeline --lake ${lakeFolder()}`;
  const command = document.createElement("code");
  command.textContent = `${program} add labels ${name} && ${program} run`;
  show("Downloaded. To teach the classifier, run this in the folder that holds the file: ", command);
}

async function saveToLake() {
  const sent = unsaved();
  if (!sent.length) return;
  try {
    await saveLabels({ lines: sent.map(([fields, label]) => ({ ...fieldsOf(fields), label })) });
    Object.assign(state.downloaded, Object.fromEntries(sent));
    keep();
    show(...byId("status").childNodes);
  } catch (error) {
    byId("status").textContent = `Not saved. ${error.message}`;
  }
}

// The reverse of how `fields` are written: a quoted site, guarded against spreadsheets, and a time.
function fieldsOf(fields) {
  const [, site, time] = fields.match(/^"(.*)",(.*)$/);
  return { site: site.replaceAll('""', '"').replace(/^'(?='*[=+\-@])/, ""), time };
}

// One at a time, since the later of two files wins.
function saveInTurn() {
  saving = saving.then(saveToLake);
}

function show(...status) {
  const event = EVENTS[place];
  const waiting = unsaved().length;
  byId("site").textContent = event.site;
  byId("time").textContent = `${event.time} UTC`;
  byId("progress").textContent =
    `Event ${place + 1} of ${EVENTS.length} · ${labels().length} labelled` +
    (waiting ? ` · ${waiting} to ${IS_SERVED ? "save" : "download"}` : "");
  byId("status").replaceChildren(...status);
  byId("undo").disabled = !state.history.length;
  byId("save").disabled = !(IS_SERVED ? waiting : lines().length);
  clearTimeout(pause);
  if (IS_SERVED && waiting) pause = setTimeout(saveInTurn, PAUSE_MS);
  for (const choice of choices) choice.ariaPressed = choice.value === state.answers[event.fields];
  [...byId("strip").children].forEach((mark, each) => {
    mark.dataset.label = state.answers[EVENTS[each].fields] ?? "";
    mark.ariaCurrent = each === place;
  });
  drawEvent(byId("plots"), event);
}

EVENTS.forEach((_, each) => {
  const mark = { title: `Event ${each + 1}`, tabIndex: -1, onclick: () => goTo(each) };
  byId("strip").append(Object.assign(document.createElement("button"), mark));
});
for (const button of [...choices, byId("skip")]) {
  // Neither the second half of a double click, nor Space after a click, may answer for the next event.
  button.onclick = (click) => click.detail < 2 && answer(button.value || SKIPPED);
  button.onmousedown = (press) => press.preventDefault();
  button.onkeydown = (press) => !(press.repeat && press.key === "Enter");
}
byId("undo").onclick = undo;
byId("back").onclick = () => goTo(place - 1);
byId("next").onclick = () => goTo(place + 1);
byId("save").onclick = IS_SERVED ? saveInTurn : download;
if (IS_SERVED) {
  byId("save").lastChild.textContent = " Save now";
  byId("keeping").textContent = "Answers are saved to the lake whenever you pause.";
  addEventListener("pagehide", saveInTurn);
}

const KEYS = { s: "skip", u: "undo", arrowleft: "back", arrowright: "next", d: "save" };
addEventListener("keydown", (press) => {
  const button = choices[Number(press.key) - 1] ?? byId(KEYS[press.key.toLowerCase()]);
  if (!button || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  // A key that is held down must not label events that nobody has seen.
  if (!press.repeat || press.key.startsWith("Arrow")) button.click();
});
addEventListener("resize", () => drawEvent(byId("plots"), EVENTS[place]));
matchMedia("(prefers-color-scheme: dark)").onchange = () => drawEvent(byId("plots"), EVENTS[place]);
// Otherwise a second tab would overwrite this one's answers.
addEventListener("storage", (change) => change.key === STORE && restore());
restore();
