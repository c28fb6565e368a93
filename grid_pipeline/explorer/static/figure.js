// A view as a Plotly figure: disturbances on top, a panel for each channel, and each series' gaps.
"use strict";

const PIXELS = { top: 4, marks: 30, title: 24, lane: 9, bottom: 40 };
const MOST_SHADED = 20;
const MOST_DOTTED = 130;

const themed = (colour) => getComputedStyle(document.body).getPropertyValue(`--${colour}`);
// Plotly reads tags in its text, and a site's name is only text.
const escaped = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const key = (colour) => `<span style="color:${themed(colour)}">●</span>`;

function lineTrace(source, channel, line, yaxis) {
  const colour = themed(source.colour);
  const unit = escaped(source.units[channel.name]);
  // A sample between two gaps makes no line, so it needs its dot however many there are.
  const isLone = (value, at, all) => value !== null && (all[at - 1] ?? all[at + 1] ?? null) === null;
  const isDotted = line.x && (line.x.length <= MOST_DOTTED || line.y.some(isLone));
  return {
    ...line,
    yaxis,
    name: source.name,
    mode: isDotted ? "lines+markers" : "lines",
    // A browser draws a dense line several times faster if it is no wider than a pixel.
    line: { color: colour, width: line.x ? 1.3 : 1, simplify: false },
    marker: { color: colour, size: line.y.length <= MOST_DOTTED ? 4 : 2.5 },
    hovertemplate: `<b>%{y:.8~g} ${unit}</b> ${escaped(source.title)}<br>%{x|%Y-%m-%d %H:%M:%S.%L}<extra></extra>`,
  };
}

function markTrace(events, range) {
  // One that began before the view is marked at its edge.
  const x = events.map(({ start }) => (start < range[0] ? range[0] : start));
  return {
    name: "disturbances",
    x,
    y: x.map(() => 0),
    customdata: events.map(({ start }) => start),
    text: events.map(({ text }) => escaped(text)),
    mode: "markers",
    cliponaxis: false,
    marker: { symbol: "triangle-down", size: 11, color: events.map(({ colour }) => themed(colour)) },
    hovertemplate: "<b>%{text}</b><br>%{x|%Y-%m-%d %H:%M:%S}<extra></extra>",
  };
}

// A gap is drawn as a line with a tick at each end, so that the shortest can be seen.
function gapTrace(sources, series, isWhole, yaxis) {
  const colour = themed(isWhole ? "red" : "gold");
  const trace = { yaxis, x: [], y: [], text: [], mode: "lines+markers", line: { color: colour, width: 5 } };
  sources.forEach((source, lane) => {
    for (const gap of series[source.name].gaps.filter(({ is_whole }) => is_whole === isWhole)) {
      const text = `<b>${lengthInWords(1000 * gap.missing_s)} missing</b> ${escaped(source.title)}`;
      trace.x.push(gap.start, gap.end, null);
      trace.y.push(lane, lane, null);
      trace.text.push(text, text, "");
    }
  });
  const marker = { symbol: "line-ns", size: 4, line: { color: colour, width: 2 } };
  return { ...trace, marker, hovertemplate: "%{text}<extra></extra>" };
}

function laneTraces(sources, series, yaxis) {
  const x = sources.flatMap(({ start, end }) => [start, end, null]);
  const y = sources.flatMap((_, lane) => [lane, lane, null]);
  const recorded = { x, y, yaxis, mode: "lines", line: { color: themed("pale"), width: 5 }, opacity: 0.5, hoverinfo: "skip" };
  return [recorded, gapTrace(sources, series, false, yaxis), gapTrace(sources, series, true, yaxis)];
}

function lengthInWords(ms) {
  const units = [["years", 365.25 * 86400e3, 2], ["days", 86400e3, 2], ["h", 3600e3, 2], ["min", 60e3, 2], ["s", 1e3, 0]];
  const [name, size] = units.find(([, size, least]) => ms >= least * size);
  return `${Number((ms / size).toFixed(1))} ${name}`;
}

function shade({ start, end, colour }) {
  return { x0: start, x1: end, y0: 0, y1: 1, yref: "paper", layer: "below", fillcolor: themed(colour), opacity: 0.1, line: { width: 0 } };
}

// Only those that the lines reach, since a limit would stretch the axis.
function limitRules(limits, lines, yref) {
  const reach = (is) => lines.some(({ y }) => y.some((value) => value !== null && is(value)));
  const line = { color: themed("red"), width: 1, dash: "4px,4px" };
  return limits
    .filter((limit) => reach((hz) => hz <= limit) && reach((hz) => hz >= limit))
    .map((limit) => ({ type: "line", xref: "paper", x0: 0, x1: 1, yref, y0: limit, y1: limit, line, opacity: 0.6 }));
}

function figure({ series, events }, { sources, channels, range, limits }) {
  const lanes = Math.max(2, sources.length) * PIXELS.lane;
  const spare = innerHeight - 450 - lanes;
  const panel = Math.max(channels.length > 1 ? 150 : 260, Math.min(520, spare / channels.length));
  const height = PIXELS.marks + channels.length * (PIXELS.title + panel) + PIXELS.title + lanes;
  const axis = { fixedrange: true, zeroline: false, gridcolor: themed("line") };
  const layout = {
    height: PIXELS.top + height + PIXELS.bottom,
    margin: { l: 54, r: 8, t: PIXELS.top, b: PIXELS.bottom },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: themed("soft") },
    hoverlabel: { bgcolor: themed("paper"), bordercolor: themed("pale"), font: { color: themed("ink") }, align: "left" },
    showlegend: false,
    annotations: [],
    shapes: events.length <= MOST_SHADED ? events.map(shade) : [],
    xaxis: { type: "date", range: [...range], anchor: "free", position: 0, gridcolor: themed("line"), tickangle: 0, nticks: Math.max(3, Math.floor(innerWidth / 130)) },
  };

  let top = 0;
  let count = 0;
  // Adds a strip below the last, and returns the name of its axis.
  function strip(title, pixels, options) {
    const font = { color: themed("ink") };
    const place = { xref: "paper", yref: "paper", x: 0, xanchor: "left", yanchor: "bottom", showarrow: false };
    if (title) top += PIXELS.title;
    if (title) layout.annotations.push({ ...place, y: 1 - top / height, text: title, font });
    const number = ++count > 1 ? count : "";
    layout[`yaxis${number}`] = { ...axis, ...options, domain: [Math.max(0, 1 - (top + pixels) / height), 1 - top / height] };
    top += pixels;
    return `y${number}`;
  }

  strip("", PIXELS.marks, { visible: false, range: [-0.6, 1] });
  const data = [markTrace(events, range)];
  for (const channel of channels) {
    const having = sources.filter(({ name }) => series[name].lines[channel.name]);
    const units = [...new Set(having.map(({ units }) => units[channel.name]))].filter(Boolean).join(" or ");
    const yaxis = strip(`<b>${channel.title}</b>${units && `, ${escaped(units)}`}`, panel, { exponentformat: "none", ticklabelstandoff: 5 });
    const lines = having.map((source) => lineTrace(source, channel, series[source.name].lines[channel.name], yaxis));
    data.push(...lines);
    if (units === "Hz") layout.shapes.push(...limitRules(limits, lines, yaxis));
  }
  const yaxis = strip(`<b>Gaps</b> ${key("red")} no data ${key("gold")} some missing`, lanes, {
    range: [sources.length - 0.5, -0.5],
    showgrid: false,
    tickvals: sources.map((_, lane) => lane),
    ticktext: sources.map(({ colour }) => key(colour)),
    tickfont: { size: 8 },
    ticklabelstandoff: 5,
  });
  data.push(...laneTraces(sources, series, yaxis));
  return { data, layout, config: { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false } };
}
