// One event's waveform above its spectrogram, on a shared time axis.

const MARGIN = { left: 72, right: 14, top: 8, between: 14, bottom: 38 };
const WAVEFORM_SHARE = 0.62;
const LEAST_SPAN_HZ = 0.002;

function themed(colour) {
  return getComputedStyle(document.body).getPropertyValue(`--${colour}`);
}

function linear([from, to], [start, stop]) {
  return (value) => start + ((value - from) / (to - from)) * (stop - start);
}

function ticks([low, high], most) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = decade * [1, 2, 5, 10].find((times) => (high - low) / (decade * times) <= most);
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const found = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) found.push((n * step).toFixed(digits));
  return found;
}

function stroke(pen, colour, width, points, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dashes);
  pen.beginPath();
  // A null is a gap, which the line must not bridge.
  points.forEach((point, i) => point && pen[points[i - 1] ? "lineTo" : "moveTo"](...point));
  pen.stroke();
}

// Draws a panel's grid and vertical axis, and returns its vertical scale.
function panel(pen, [left, right], [top, bottom], span, title) {
  const y = linear(span, [bottom, top]);
  pen.textAlign = "right";
  for (const tick of ticks(span, (bottom - top) / 26)) {
    stroke(pen, themed("line"), 1, [[left, y(tick)], [right, y(tick)]]);
    pen.fillText(tick, left - 7, y(tick));
  }
  pen.save();
  pen.translate(8, (top + bottom) / 2);
  pen.rotate(-Math.PI / 2);
  pen.textAlign = "center";
  pen.fillText(title, 0, 0);
  pen.restore();
  return y;
}

function drawWaveform(pen, event, x, rows) {
  const samples = event.hz
    .map((hz, i) => [event.firstS + i / event.rateHz, hz])
    .filter(([seconds]) => seconds >= SHOWN_S[0] && seconds <= SHOWN_S[1]);
  const known = samples.map(([, hz]) => hz).filter((hz) => hz !== null);
  if (!known.length) return;
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const room = 0.08 * (high - low) + LEAST_SPAN_HZ / 2;
  const y = panel(pen, SHOWN_S.map(x), rows, [low - room, high + room], "Frequency, Hz");
  stroke(pen, themed("blue"), 1.4, samples.map(([s, hz]) => (hz === null ? null : [x(s), y(hz)])));
}

function drawSpectrogram(pen, event, x, [top, bottom]) {
  const { bins, step, window: length, palette } = SPECTRA;
  const shades = atob(event.shades);
  const columns = shades.length / bins;
  const image = new ImageData(columns, bins);
  for (let i = 0; i < shades.length; i++) {
    const pixel = (bins - 1 - (i % bins)) * columns + Math.floor(i / bins);
    image.data.set(palette[shades.charCodeAt(i)], 4 * pixel);
  }
  const sheet = Object.assign(document.createElement("canvas"), { width: columns, height: bins });
  sheet.getContext("2d").putImageData(image, 0, 0);

  const [left, right] = SHOWN_S.map(x);
  panel(pen, [left, right], [top, bottom], [0, event.rateHz / 2], "Oscillation, Hz");
  const columnAt = (s) => ((s - event.firstS) * event.rateHz - length / 2) / step + 0.5;
  const [first, last] = SHOWN_S.map(columnAt);
  pen.drawImage(sheet, first, 0.5, last - first, bins - 1, left, top, right - left, bottom - top);
}

function drawEvent(canvas, event) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: themed("soft"), textBaseline: "middle" });

  const x = linear(SHOWN_S, [MARGIN.left, width - MARGIN.right]);
  const bottom = height - MARGIN.bottom;
  const split = bottom * WAVEFORM_SHARE;
  pen.textAlign = "center";
  for (const tick of ticks(SHOWN_S, width / 70)) {
    stroke(pen, themed("line"), 1, [[x(tick), MARGIN.top], [x(tick), split]]);
    pen.fillText(tick.replace("-", "−"), x(tick), bottom + 12);
  }
  pen.fillText("Seconds from the onset", (x(SHOWN_S[0]) + x(SHOWN_S[1])) / 2, bottom + 29);
  drawSpectrogram(pen, event, x, [split + MARGIN.between, bottom]);
  stroke(pen, themed("grey"), 1, [[x(0), MARGIN.top], [x(0), bottom]], [4, 4]);
  drawWaveform(pen, event, x, [MARGIN.top, split]);
}
