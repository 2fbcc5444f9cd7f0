// What the panels share. Whatever comes from a run enters the page as a text node, never as markup.

const INK = "#1b2533",
  FAINT = "#5d6b7e",
  GRID = "#e6eaf0",
  ACCENT = "#2563c9";
const FONT = '11px system-ui, "Liberation Sans", sans-serif';

const find = (selector) => document.querySelector(selector);

/** An element, from "tag.class.class" and its children. Those that are null or false are left out. */
function make(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const withProperties = Object.assign;

/** Rebuilds an element's content only when what it is made of has changed, so that text stays selected. */
function refill(element, ingredients, build) {
  const last = element.ingredients;
  if (last?.length === ingredients.length && ingredients.every((one, index) => one === last[index])) return;
  element.ingredients = ingredients;
  element.replaceChildren(...make("div", build()).childNodes);
}

function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function table(headings, rows) {
  const cell = (content) =>
    withProperties(make("td", content), typeof content === "string" && { title: content });
  return make(
    "table",
    make(
      "thead",
      make(
        "tr",
        headings.map((heading) => make("th", heading)),
      ),
    ),
    make(
      "tbody",
      rows.map((row) => make("tr", row.map(cell))),
    ),
  );
}

function swatch(colour) {
  const element = make("span.swatch");
  element.style.backgroundColor = colour;
  return element;
}

// Words and numbers

function number(value, digits = 5) {
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return String(value);
  const size = Math.abs(value);
  if (size >= 1e15 || size < 1e-4) return value.toExponential(2);
  return size >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

const unitFor = (time) => (time >= 2 * 86400 ? [86400, "d"] : time >= 3 * 3600 ? [3600, "h"] : [1, "s"]);
const duration = (time, [size, symbol] = unitFor(time)) =>
  `${number(time / size, size > 1 ? 6 : 8)} ${symbol}`;

/** A time to a ten-thousandth of the run or so, for a clock that would otherwise flicker. */
const roughly = (time, end) =>
  Number(time.toFixed(Math.max(1, Math.min(9, 4 - Math.ceil(Math.log10(end || 1))))));

const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const isObject = (value) => value !== null && typeof value === "object";
const modeName = (mode) => mode.join(" + ");
const parentOf = (path) => (path.includes("/") ? path.slice(0, path.lastIndexOf("/")) || "/" : "/");
const lastName = (path) => path.slice(path.lastIndexOf("/") + 1) || path;
const contains = (text, filter) => text.toLowerCase().includes(filter.trim().toLowerCase());

/** The record has the values of a small numpy array, and the summary of a large one. */
const isArray = (value) =>
  isObject(value) && "dtype" in value && Array.isArray(value.shape) && ("values" in value || "hash" in value);

/** The least, the mean and the greatest of an array of numbers. */
function measuresOf(array) {
  if (!("values" in array)) return "mean" in array ? { min: array.min, mean: array.mean, max: array.max } : {};
  const numbers = [array.values].flat(Infinity).map(Number);
  if (!numbers.length || !/^(bool|u?int|float)/.test(array.dtype)) return {};
  const mean = numbers.reduce((a, b) => a + b) / numbers.length;
  return { min: Math.min(...numbers), mean, max: Math.max(...numbers) };
}

function briefArray(array) {
  const kind = `${typeof array.dtype === "string" ? array.dtype : "records"}[${array.shape.join(" × ")}]`;
  const isShort = "values" in array && array.shape.reduce((a, b) => a * b, 1) <= 6;
  return `${kind} ${brief(isShort ? array.values : measuresOf(array))}`.trim();
}

/** Any value, on one line. */
function brief(value, depth = 0) {
  if (typeof value === "number") return number(value);
  if (!isObject(value)) return String(value ?? "none").slice(0, 1200);
  if (isArray(value)) return briefArray(value);
  const isList = Array.isArray(value),
    items = Object.entries(value);
  const shown = items
    .slice(0, depth < 3 ? 12 : 0)
    .map(([key, item]) => (isList ? "" : `${key}: `) + brief(item, depth + 1));
  const text = [...shown, ...(shown.length < items.length ? ["…"] : [])].join(", ");
  return isList ? `[${text}]` : depth ? `{${text}}` : text;
}

// Canvases

/** A blank drawing context, in CSS pixels, that is sharp on any screen. */
function blank(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth,
    pen = canvas.getContext("2d");
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [withProperties(pen, { font: FONT, textBaseline: "middle" }), width];
}

function rule(pen, x1, y1, x2, y2, colour) {
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.moveTo(x1, y1);
  pen.lineTo(x2, y2);
  pen.stroke();
}

/** Round values from low to high, no more than about so many. */
function ticks(low, high, most) {
  const rough = (high - low) / most,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power,
    first = Math.ceil(low / step);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: length <= most + 2 ? length : 0 }, (_, index) => (first + index) * step);
}

/** Labels the time from 0 to the end along an edge, and returns where a time lies on it. */
function timeAxis(pen, left, right, y, end) {
  const place = (time) => left + ((right - left) * time) / (end || 1);
  pen.fillStyle = FAINT;
  const unit = unitFor(end);
  for (const tick of ticks(0, (end || 1) / unit[0], Math.max(2, (right - left) / 80))) {
    const time = tick * unit[0];
    pen.textAlign = time === 0 ? "left" : place(time) > right - 20 ? "right" : "center";
    rule(pen, place(time), y, place(time), y + 3, "#b4c0cf");
    pen.fillText(duration(time, unit), place(time), y + 11);
  }
  return place;
}

/** Shows, beside the pointer, what `describe` says of a point of an element. */
function explain(element, describe) {
  const tip = find("#tip");
  element.onpointerleave = () => (tip.hidden = true);
  element.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) || "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
}
