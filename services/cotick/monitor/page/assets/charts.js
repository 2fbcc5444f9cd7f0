// The networks' properties, and the numbers in the chosen entity's public state, over time.

const MOST_CHARTS = 24,
  MOST_CHARTED_ELEMENTS = 8,
  CHART_HEIGHT = 116;

/** A chart for each element of a short array, and for the measures of any other. */
function chartsOfArray(title, entries, read) {
  const latest = read(entries.at(-1)),
    measures = Object.keys(measuresOf(latest));
  const chart = (name, part) => ({
    title: `${title}${name}`,
    entries,
    read: (entry) => (isArray(read(entry)) ? part(read(entry)) : undefined),
  });
  if (measures.length && latest.shape.length === 1 && latest.values?.length <= MOST_CHARTED_ELEMENTS)
    return latest.values.map((_, index) => chart(`[${index}]`, (array) => array.values?.[index]));
  return measures.map((name) => chart(` · ${name}`, (array) => measuresOf(array)[name]));
}

/** For a value that is a number, one chart; for a mapping, one for each number or array in it. */
function chartsOf(title, entries, read) {
  const latest = read(entries.at(-1));
  if (!isObject(latest) || Array.isArray(latest)) return [{ title, entries, read }];
  if (isArray(latest)) return chartsOfArray(title, entries, read);
  return Object.keys(latest)
    .filter((name) => typeof latest[name] === "number" || isArray(latest[name]))
    .flatMap((name) => chartsOf(`${title} · ${name}`, entries, (entry) => read(entry)?.[name]));
}

/** Unless the reader is searching: those of the networks around the chosen entity, outermost first. */
function allCharts(isSearch) {
  const path = reader.member?.path,
    states = store.series("state", path);
  const isAround = ([, [{ source }]]) => source === "/" || `${path}/`.startsWith(`${source}/`);
  const around = [...store.properties]
    .filter(isAround)
    .sort(([, [a]], [, [b]]) => a.source.length - b.source.length);
  const wanted = isSearch || !around.length ? [...store.properties] : around;
  const properties = wanted.flatMap(([title, entries]) => chartsOf(title, entries, (entry) => entry.value));
  return [
    ...properties,
    ...(isObject(states.at(-1)?.public) ? chartsOf(path, states, (entry) => entry.public) : []),
  ];
}

function drawChart(figure, chart) {
  const { entries, read } = (figure.chart = chart),
    canvas = figure.querySelector("canvas");
  const present = lastAt(entries, reader.time),
    values = entries.map(read).map((value) => (typeof value === "boolean" ? Number(value) : value));
  say(figure.querySelector("b"), present ? brief(read(present)) : "");
  const numbers = values.filter(Number.isFinite);
  canvas.hidden = !numbers.length;
  if (!numbers.length) return;
  const least = numbers.reduce((a, b) => Math.min(a, b)),
    most = numbers.reduce((a, b) => Math.max(a, b));
  const margin = (most - least) * 0.06 || Math.abs(most) * 0.1 || 0.06;
  const low = least - margin,
    high = (least || most ? most : 1) + margin;
  const [pen, width] = blank(canvas, CHART_HEIGHT),
    bottom = CHART_HEIGHT - AXIS_HEIGHT,
    levels = ticks(low, high, 4);
  const y = (value) => bottom - ((bottom - 6) * (value - low)) / (high - low);
  const left = Math.max(24, ...levels.map((level) => pen.measureText(number(level, 8)).width)) + 6;
  const x = timeAxis(pen, left, width - 4, bottom, store.end);
  for (const level of levels) {
    rule(pen, left, y(level), width - 4, y(level), GRID);
    withProperties(pen, { textAlign: "right" }).fillText(number(level, 8), left - 5, y(level));
  }
  withProperties(pen, {
    strokeStyle: ACCENT,
    fillStyle: ACCENT,
    lineWidth: 1.6,
    lineJoin: "round",
  }).beginPath();
  values.forEach((value, index) => {
    if (Number.isFinite(value))
      pen[Number.isFinite(values[index - 1]) ? "lineTo" : "moveTo"](x(entries[index].time), y(value));
  });
  pen.stroke();
  if (present && Number.isFinite(read(present))) {
    pen.beginPath();
    pen.arc(x(present.time), y(read(present)), 3.2, 0, 2 * Math.PI);
    pen.fill();
  }
  figure.timeAt = (offset) =>
    roughly(Math.max(0, (offset - left) / (width - 4 - left)) * store.end, store.end);
}

function figureFor(title) {
  const canvas = withProperties(make("canvas"), { role: "img", ariaLabel: `${title} over time` });
  const figure = make(
    "figure",
    make("figcaption", withProperties(make("span", title), { title }), make("b")),
    canvas,
  );
  canvas.onclick = ({ offsetX }) => reader.choose({ chosenTime: figure.timeAt(offsetX) });
  explain(canvas, (x) => {
    const entry = lastAt(figure.chart.entries, figure.timeAt(x));
    return entry && `${brief(figure.chart.read(entry))} at ${duration(entry.time)}`;
  });
  return figure;
}

function drawCharts() {
  const all = allCharts(true),
    filter = find("#charts input").value,
    grid = find(".charts");
  const charts = (filter ? all : allCharts(false))
    .filter(({ title }) => contains(title, filter))
    .slice(0, MOST_CHARTS);
  find("#charts").hidden = !all.length;
  say(
    find("#charts .note"),
    charts.length < all.length
      ? `${charts.length} of ${all.length}; choose an entity or filter for others`
      : "",
  );
  refill(
    grid,
    charts.map(({ title }) => title),
    () => charts.map(({ title }) => figureFor(title)),
  );
  charts.forEach((chart, index) => drawChart(grid.children[index], chart));
}
