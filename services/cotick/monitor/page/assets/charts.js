// The charts: which are shown, and how one is pinned, enlarged, overlaid and zoomed. A chart is a list of keys.

const MOST_CHARTS = 24,
  MOST_CHOICES = 200,
  FEW_MEMBERS = 12;
const KIND_ORDER = ["property", "array", "state", "fields", "event"];

const overTime = new Set(); // the keys of the arrays that are shown as a heat map over time
let enlarged = null;

function titleOf({ kind, source, name }) {
  return `${source === "/" ? "" : `${source} · `}${name}${kind === "event" ? " (output)" : ""}`;
}

/** The elements of a short array share a chart, and so do the least, mean and greatest of a long one. */
const familyOf = (series) => ({ ...series, name: series.name.replace(/(\[\d\])+$|\.(min|mean|max)$/, "") });

/** The paths of all members if they are few, and otherwise of those that are alone of their class. */
const prominentIn = remembered(({ members }) => {
  const byClass = new Map();
  for (const { model, path } of members) lookUp(byClass, model, Array).push(path);
  return new Set([...byClass.values()].filter((paths) => members.length <= FEW_MEMBERS || paths.length === 1).flat());
});

function chartTitle(all) {
  const families = new Set(all.map((series) => titleOf(familyOf(series))));
  return all.length > 1 && families.size === 1 ? [...families][0] : all.map(titleOf).join(", ");
}

/** Properties of the networks around the chosen member, then its own numbers, then those of a few others. */
function usualCharts(filter) {
  const path = reader.member?.path,
    prominent = prominentIn(store.layoutAt(reader.time));
  const distance = ({ kind, source }) =>
    source === "/" || (kind === "property" && `${path}/`.startsWith(`${source}/`)) ? 0 : source === path ? 1 : 2;
  const isInner = ({ kind, source }) => kind === "fields" && store.sources("state").has(source);
  const isOfArray = ({ source, name }) =>
    /\.(min|mean|max)$/.test(name) && store.plottable.has(keyOf("array", source, name.replace(/\.\w+$/, "")));
  const isUsual = (series) =>
    !familyOf(series).name.includes("[") && !isInner(series) && !isOfArray(series) && (prominent.has(series.source) || distance(series) < 2);
  const kindOf = ({ kind, source, name }) => (kind === "array" && hasParts("event", source, name) ? "event" : kind);
  const rank = (series) => [!series.varies && distance(series) > 0, distance(series), KIND_ORDER.indexOf(kindOf(series))];
  const wanted = [...store.plottable.values()]
    .filter((series) => (filter ? contains(titleOf(series), filter) : isUsual(series)))
    .map((series) => [rank(series), series])
    .sort(([a], [b]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
  const charts = new Map();
  for (const [, series] of wanted) {
    const family = series.times ? familyOf(series) : series;
    lookUp(charts, keyOf(series.kind, series.source, family.name), Array).push(series.key);
  }
  return [...charts.values()].map((keys) => (keys.every((key) => store.plottable.get(key).name.endsWith("]")) ? keys.sort() : keys));
}

const isSameChart = (one, other) => one.join() === other.join();
const withoutChart = (charts, keys) => charts.filter((one) => !isSameChart(one, keys));

function pin(keys, inPlaceOf = keys) {
  find("#charts input").value = "";
  find("#charts .scroller").scrollTop = 0;
  reader.choose({ pinned: [keys, ...withoutChart(withoutChart(reader.pinned, inPlaceOf), keys)] });
}

function enlarge(keys) {
  enlarged = keys;
  find("#enlarged input").value = "";
  find("#enlarged").showModal();
  redraw();
}

/** A click chooses a time, and a drag the span that all charts and the timeline show. */
function wirePlot(figure, canvas, band) {
  let start = null;
  canvas.onpointerdown = ({ offsetX, pointerId }) => {
    start = figure.timeAt ? offsetX : null;
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = ({ offsetX }) => {
    if (start === null) return;
    Object.assign(band.style, { left: `${Math.min(start, offsetX)}px`, width: `${Math.abs(offsetX - start)}px` });
  };
  canvas.onpointerup = ({ offsetX }) => {
    if (start === null) return;
    const [from, to] = [Math.min(start, offsetX), Math.max(start, offsetX)].map(figure.timeAt);
    reader.choose(Math.abs(offsetX - start) > 5 && to > from ? { zoom: [from, to] } : { chosenTime: to });
    [start, band.style.width] = [null, "0"];
  };
  explain(canvas, (x, y) => figure.describe?.(x, y));
}

function figureFor(keys, { isEnlarged = false } = {}) {
  const all = keys.map((key) => store.plottable.get(key)).filter(Boolean);
  if (!all.length) return null;
  const title = chartTitle(all),
    [first] = all;
  const canvas = withProperties(make("canvas"), { role: "img", ariaLabel: title }),
    band = make("div.band");
  const tool = (sign, name, act) => button(sign, act, { title: name, ariaLabel: `${name}: ${title}` });
  const isPinned = reader.pinned.some((one) => isSameChart(one, keys));
  const tools = make(
    "span.tools",
    first.entries && !isTable(first) &&
      tool("⇄", "Profile or heat map", () => redraw(overTime.delete(first.key) || overTime.add(first.key))),
    !isEnlarged && isPinned && tool("×", "Unpin", () => reader.choose({ pinned: withoutChart(reader.pinned, keys) })),
    !isEnlarged && !isPinned && tool("↑", "Pin", () => pin(keys)),
    !isEnlarged && tool("⤢", "Enlarge and overlay", () => enlarge(keys)),
  );
  const caption = make("figcaption", withProperties(make("span.title", title), { title }), make("b"));
  const figure = make(`figure${isPinned ? ".pinned" : ""}`, caption, make("div.legend"), make("div.plot", canvas, band, tools));
  wirePlot(figure, canvas, band);
  return withProperties(figure, { all, title });
}

function drawFigure(figure) {
  const { all } = figure,
    [first] = all;
  const reading = (series, time) => {
    const value = time <= lifeEnd(series.source) ? valueAt(series, time) : undefined;
    return value === undefined ? "" : withUnit(value, series);
  };
  const shortName = (series) => (titleOf(series).startsWith(`${figure.title},`) ? "" : titleOf(series).split(figure.title)[1]) || titleOf(series);
  const entry = first.entries && lastAt(first.entries, reader.time);
  say(figure.querySelector("b"), entry ? `${unitOf(first)} at ${moment(entry.time)}`.trim() : first.times && all.length === 1 ? reading(first, reader.time) : "");
  const readings = all.length > 1 ? all.map((series) => `${shortName(series).replace(/^\./, "")} ${reading(series, reader.time)}`) : [];
  refill(figure.querySelector(".legend"), readings, () => readings.map((text, at) => make("span", swatch(lineColour(at)), text)));

  const { top, bottom } = figure.getBoundingClientRect(),
    { top: from, bottom: to } = figure.closest(".scroller, dialog").getBoundingClientRect();
  if (bottom < Math.max(0, from) || top > Math.min(innerHeight, to)) return;
  const canvas = figure.querySelector("canvas");
  if (first.entries) return void (figure.describe = plotArray(canvas, first, overTime.has(first.key)));
  figure.timeAt = plotNumbers(canvas, all);
  figure.describe = (x) => {
    const time = figure.timeAt(x),
      interval = Math.max(...all.map((series) => series.interval));
    return [
      moment(time),
      ...all.map((series) => `${titleOf(series)}: ${reading(series, time)}`),
      ...all.filter(inParentRun).map((series) => `In the parent: ${withUnit(valueAt(inParentRun(series), time) ?? "", series)}`),
      interval > 0 && `Thinned to the least, greatest and last of each ${duration(Number(interval.toPrecision(3)))}`,
    ].filter(Boolean).join("\n");
  };
}

function overlayChoices(filter) {
  const others = [...store.plottable.values()].filter(
    (series) => series.times && !enlarged.includes(series.key) && contains(titleOf(series), filter),
  );
  others.sort((a, b) => a.name.includes("[") - b.name.includes("["));
  const choice = (series) => {
    const checked = enlarged.includes(series.key),
      box = withProperties(make("input"), { type: "checkbox", checked, disabled: checked && enlarged.length === 1 });
    box.onchange = () => {
      const keys = checked ? enlarged.filter((key) => key !== series.key) : [...enlarged, series.key];
      pin(keys, enlarged);
      enlarged = keys;
    };
    return make("label", box, " ", titleOf(series));
  };
  const own = enlarged.map((key) => store.plottable.get(key)).filter(Boolean);
  const more = others.length - MOST_CHOICES;
  return [...[...own, ...others.slice(0, MOST_CHOICES)].map(choice), more > 0 && make("p.note", `and ${more} more`)];
}

function drawEnlarged() {
  const holder = find("#enlarged .holder"),
    filter = find("#enlarged input").value;
  refill(holder, [store, enlarged], () => figureFor(enlarged, { isEnlarged: true }));
  find("#enlarged aside").hidden = !holder.firstChild?.all[0].times;
  refill(find("#enlarged .scroller"), [store, enlarged, filter], () => overlayChoices(filter));
  if (holder.firstChild) drawFigure(holder.firstChild);
}

function drawCharts() {
  const filter = find("#charts input").value,
    grid = find(".charts");
  const known = [store, store.revision, reader.member?.path, filter, reader.pinned];
  if (!grid.known?.every((one, index) => one === known[index])) {
    const pinned = filter ? [] : reader.pinned;
    Object.assign(grid, { known, charts: [...pinned, ...pinned.reduce(withoutChart, usualCharts(filter)).slice(0, MOST_CHARTS)] });
  }
  const present = grid.charts.map((keys) => keys.filter((key) => store.plottable.has(key)).join());
  refill(grid, [store, reader.pinned, filter, ...present], () => [
    ...grid.charts.map((keys) => figureFor(keys)),
    !grid.charts.length && make("p.note", filter ? "No number has such a name." : "No numbers so far."),
  ]);
  const shownCount = new Set(grid.charts.flat()).size,
    total = store.plottable.size;
  say(find("#charts .note"), shownCount < total ? `${shownCount} of ${counted(total, "series", "series")}` : "");
  for (const one of document.querySelectorAll(".whole")) one.hidden = !reader.zoom;
  if (find("#enlarged").open) drawEnlarged();
  else grid.querySelectorAll("figure").forEach(drawFigure);
}

function wireCharts() {
  for (const one of document.querySelectorAll(".whole")) one.onclick = () => reader.choose({ zoom: null });
  find("#close").onclick = () => find("#enlarged").close();
  find("#enlarged").onclose = redraw;
}
