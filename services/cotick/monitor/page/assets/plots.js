// Numbers over time as steps, and arrays as profiles and heat maps.

const LINE_COLOURS = ["#2563c9", "#d9730d", "#1a9c6b", "#b055b8", "#d23b5f", "#2aa0b0", "#8a8a2a", "#66717f"];
// Viridis, in which lightness grows evenly.
const HEAT = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const MOST_STEMS = 80;

const lineColour = (index) => LINE_COLOURS[index % LINE_COLOURS.length];
const valueAt = ({ times, values }, time) => values[countUpTo(times, time) - 1];

/** The unit of the output or signal that a series belongs to, or else the one that its name ends in. */
function unitOf({ kind, source, name }) {
  const port = name.replace(/(\[\d+\])+$|\.(min|mean|max)$/, "");
  const isOfPort = kind === "array" ? ["event", "fields"].some((one) => hasParts(one, source, name)) : ["event", "fields"].includes(kind);
  const units = (isOfPort && store.layoutAt(reader.time).members.find(({ path }) => path === source)?.units) || {};
  return Object.hasOwn(units, port) ? units[port] : unitIn(name);
}

const hasParts = (kind, source, name) => ["[0]", ".max"].some((part) => store.plottable.has(keyOf(kind, source, name + part)));

const withUnit = (value, series) => `${brief(value)} ${Number.isFinite(value) ? unitOf(series) : ""}`.trim();

/** The least and the greatest of the numbers among some lists. */
function rangeOf(lists) {
  let least = Infinity,
    most = -Infinity;
  for (const list of lists) {
    for (const value of list) {
      if (Number.isFinite(value)) [least, most] = [Math.min(least, value), Math.max(most, value)];
    }
  }
  return least <= most ? [least, most] : [0, 0];
}

/** With as many digits as tell it from the next level, which is `step` away. */
function levelText(level, step) {
  const size = Math.abs(level),
    digits = Math.max(0, Math.min(14, Math.floor(Math.log10(size)) - Math.floor(Math.log10(step) + 1e-9)));
  if (size < step / 2) return "0";
  const rounded = Number(level.toExponential(digits));
  if (size >= 1e12 || size < 1e-4) return rounded.toExponential();
  const [factor, prefix] = step < 10 || size < 1e4 ? [1, ""] : size < 1e6 ? [1e3, "k"] : [1e6, "M"];
  return Number((rounded / factor).toPrecision(15)) + prefix;
}

/** Round levels around a range, their labels and how wide those are, and where a value lies. */
function valueAxis(pen, [least, most], top, bottom) {
  const isFlat = most - least <= 1e-13 * Math.abs(most); // to within rounding
  const margin = (isFlat ? 0 : most - least) * 0.05 || Math.abs(most) * 0.1 || 0.05;
  const low = least - margin,
    high = (least || most ? most : 1) + margin;
  const step = roundNumber((high - low) / Math.max(4.4, (bottom - top) / 34)),
    levels = ticks(low, high, Number.isInteger(least) && most === least + 1 ? Math.max(step, 0.5) : step);
  const labels = levels.map((level) => levelText(level, step));
  const width = Math.max(14, ...labels.map((label) => pen.measureText(label).width)) + 7;
  return { levels, labels, width, place: (value) => bottom - ((bottom - top) * (value - low)) / (high - low) };
}

function drawLevels(pen, { levels, labels, place }, left, right) {
  levels.forEach((level, index) => {
    rule(pen, left, Math.round(place(level)) + 0.5, right, Math.round(place(level)) + 0.5, GRID);
    write(pen, labels[index], left - 5, place(level), "right");
  });
}

/** The points in the span that is shown, with the one whose value holds at its start. */
function pointsShown({ times, values }) {
  const [from, to] = reader.span,
    first = from ? Math.max(0, countUpTo(times, from) - 1) : 0;
  const last = countUpTo(times, to);
  return { times: times.slice(first, last), values: values.slice(first, last) };
}

/** A value holds until the next. A column of pixels goes through its least and its greatest value. */
function traceSteps(pen, { times, values }, x, y, end) {
  pen.beginPath();
  let held = null;
  for (let index = 0; index < times.length; ) {
    const column = Math.max(-1e4, Math.round(x(times[index])));
    if (held !== null) pen.lineTo(column, y(held));
    let least = Infinity,
      most = -Infinity;
    const begins = held === null;
    do {
      held = Number.isFinite(values[index]) ? values[index] : null;
      if (held !== null) [least, most] = [Math.min(least, held), Math.max(most, held)];
    } while (++index < times.length && Math.round(x(times[index])) === column);
    if (least > most) continue;
    if (begins) pen.moveTo(column - 1, y(least));
    for (const value of [least, most, held ?? most]) pen.lineTo(column, y(value));
  }
  if (held !== null) pen.lineTo(x(end), y(held));
  pen.stroke();
}

const seriesOfParent = remembered(({ series = [] }) => new Map(series.map((one) => [keyOf(one.kind, one.source, one.name), one])));

/** In the report of a branch: the same series in its parent, if it differs there. */
const inParentRun = (series) => store.parent && seriesOfParent(store.parent).get(series.key);

/** Series in a second unit have their own axis, on the right. Returns the time at a point of the canvas. */
function plotNumbers(canvas, all) {
  const [pen, width, height] = blank(canvas),
    bottom = height - AXIS_HEIGHT;
  const units = [...new Set(all.map(unitOf))],
    lines = all.map((series) => ({ series, side: units.length === 2 ? units.indexOf(unitOf(series)) : 0, ...pointsShown(series) }));
  for (const line of lines) line.parent = inParentRun(line.series) && pointsShown(inParentRun(line.series));
  const axes = (units.length === 2 ? [0, 1] : [0]).map((side) => {
    const own = lines.filter((line) => line.side === side);
    const base = own.some(({ series, times }) => series.kind === "event" && times.length <= MOST_STEMS) ? [0] : [];
    return valueAxis(pen, rangeOf([base, ...own.flatMap(({ values, parent }) => [values, parent?.values ?? []])]), axesHaveUnits(units) ? 16 : 4, bottom);
  });
  const left = axes[0].width,
    right = width - (axes[1]?.width ?? 4);
  const { place: x, timeAt } = timeAxis(pen, left, right, bottom);
  drawLevels(pen, axes[0], left, right);
  axes[1]?.levels.forEach((level, index) => write(pen, axes[1].labels[index], right + 5, axes[1].place(level)));
  if (axesHaveUnits(units)) units.forEach((unit, side) => write(pen, unit, side * width, 6, side ? "right" : "left"));
  drawMarks(pen, x, 0, bottom);
  pen.beginPath();
  pen.rect(left - 3, 0, right - left + 7, bottom);
  pen.clip();
  lines.forEach(({ series, side, times, values, parent }, index) => {
    const y = axes[side].place,
      colour = lineColour(index);
    withProperties(pen, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" });
    if (parent) {
      pen.save();
      withProperties(pen, { globalAlpha: 0.55, lineWidth: 1 }).setLineDash([4, 3]);
      traceSteps(pen, parent, x, y, Math.min(reader.span[1], series.kind === "event" ? parent.times.at(-1) : store.parent.end));
      pen.restore();
    }
    if (series.kind !== "event") traceSteps(pen, { times, values }, x, y, Math.min(reader.span[1], lifeEnd(series.source)));
    else if (times.length > MOST_STEMS) traceSteps(pen, { times, values }, x, y, times.at(-1));
    else {
      times.forEach((time, at) => {
        rule(pen, x(time), y(0), x(time), y(values[at]), `${colour}66`);
        dot(pen, x(time), y(values[at]), 2, colour);
      });
    }
    const present = series.kind !== "event" && reader.time <= lifeEnd(series.source) && valueAt(series, reader.time);
    if (Number.isFinite(present)) dot(pen, x(reader.time), y(present), 3, colour);
  });
  return timeAt;
}

const axesHaveUnits = (units) => units.length === 2;
const pathsIn = remembered(({ members }) => new Set(members.map(({ path }) => path)));

/** When a member left the run, after which its last value holds no longer. */
function lifeEnd(path) {
  const layouts = store.list("layout"),
    last = layouts.findLastIndex((layout) => pathsIn(layout).has(path));
  return last >= 0 && layouts[last + 1]?.complete ? layouts[last + 1].time : store.end;
}

// Arrays

const isTable = ({ entries }) => Array.isArray(entries[0].values?.[0]);
const cellsOf = (entry) => [entry.values].flat(2);
const rangeOfEntry = remembered((entry) => rangeOf([cellsOf(entry)]));

/** The range over the whole run, so that one colour or height means one value. */
const rangeOfArray = ({ entries }) => rangeOf(entries.map(rangeOfEntry));

function heatColour(share) {
  const at = Math.min(HEAT.length - 2, Math.floor(share * (HEAT.length - 1))),
    part = share * (HEAT.length - 1) - at;
  return HEAT[at].map((channel, index) => channel + part * (HEAT[at + 1][index] - channel));
}

/** Paints rows of cells, the first at the top. A cell that is no number is left clear. */
function paintCells(pen, rows, [least, most], box) {
  const image = new ImageData(rows[0].length, rows.length);
  rows.flat().forEach((value, index) => {
    if (Number.isFinite(value)) image.data.set([...heatColour((value - least) / (most - least || 1)), 255], 4 * index);
  });
  const cells = new OffscreenCanvas(image.width, image.height);
  cells.getContext("2d").putImageData(image, 0, 0);
  withProperties(pen, { imageSmoothingEnabled: false }).drawImage(cells, ...box);
}

/** Returns how wide it is. */
function drawColourBar(pen, [least, most], right, bottom) {
  const labels = [most, least].map((value) => number(value, 3)),
    width = Math.max(...labels.map((label) => pen.measureText(label).width)) + 18;
  const shares = Array.from({ length: 64 }, (_, index) => [1 - index / 63]);
  paintCells(pen, shares, [0, 1], [right - width + 6, 2, 8, bottom - 2]);
  labels.forEach((label, index) => write(pen, label, right - width + 18, index ? bottom - 6 : 8));
  return width;
}

/** Each of these returns a function that gives the tooltip for a point of the canvas. */
const ARRAY_PLOTS = {
  profile(pen, width, bottom, array, entry) {
    const axis = valueAxis(pen, rangeOfArray(array), 4, bottom),
      length = Math.max(...(entry.shape ?? [entry.values.length]));
    const x = (index) => axis.width + ((width - 4 - axis.width) * index) / length,
      cell = length / entry.values.length;
    drawLevels(pen, axis, axis.width, width - 4);
    for (const index of ticks(0, length - 1, Math.max(1, roundNumber(length / (width / 60)))))
      write(pen, String(index), x(index + 0.5), bottom + 11, "center");
    withProperties(pen, { strokeStyle: lineColour(0), lineWidth: 1.5 });
    traceSteps(pen, { times: entry.values.map((_, at) => at * cell), values: entry.values }, x, axis.place, length);
    return (across) => {
      const at = Math.floor(((across - x(0)) / (x(length) - x(0))) * entry.values.length);
      return at in entry.values && `[${Math.round(at * cell)}] ${withUnit(entry.values[at], array)}`;
    };
  },
  table(pen, width, bottom, array, entry) {
    const range = rangeOfArray(array),
      rows = entry.values;
    const room = width - drawColourBar(pen, range, width, bottom),
      [high, wide] = entry.shape?.filter((length) => length > 1) ?? [rows.length, rows[0].length];
    paintCells(pen, rows, range, [0, 2, room, bottom - 2]);
    write(pen, `${high} rows × ${wide} columns${high > rows.length || wide > rows[0].length ? ", in blocks" : ""}`, 0, bottom + 11);
    return (x, y) => {
      const [down, across] = [(y - 2) / (bottom - 2), x / room],
        value = rows[Math.floor(down * rows.length)]?.[Math.floor(across * rows[0].length)];
      return value !== undefined && `[${Math.floor(down * high)}, ${Math.floor(across * wide)}] ${withUnit(value, array)}`;
    };
  },
  history(pen, width, bottom, array, entry) {
    const range = rangeOfArray(array),
      { length } = entry.values;
    const last = String(Math.max(...(entry.shape ?? [length])) - 1),
      left = pen.measureText(last).width + 7;
    const right = width - drawColourBar(pen, range, width, bottom),
      { place, timeAt } = timeAxis(pen, left, right, bottom);
    const columns = Array.from({ length: right - left }, (_, x) => lastAt(array.entries, timeAt(left + x + 0.5))?.values);
    const rows = Array.from({ length }, (_, row) => columns.map((values) => values?.[length - 1 - row] ?? null));
    paintCells(pen, rows, range, [left, 2, right - left, bottom - 2]);
    write(pen, last, left - 5, 8, "right");
    write(pen, "0", left - 5, bottom - 6, "right");
    drawMarks(pen, place, 0, bottom);
    return (x, y) => {
      const value = rows[Math.floor(((y - 2) / (bottom - 2)) * length)]?.[Math.floor(x - left)];
      return value !== undefined && `${withUnit(value, array)} at ${moment(timeAt(x))}`;
    };
  },
};

function plotArray(canvas, array, isOverTime) {
  const [pen, width, height] = blank(canvas),
    entry = lastAt(array.entries, reader.time);
  if (!entry?.values?.length) return () => "";
  const style = Array.isArray(entry.values[0]) ? "table" : isOverTime ? "history" : "profile";
  return ARRAY_PLOTS[style](pen, width, height - AXIS_HEIGHT, array, entry);
}
