// Numbers, times, units and values as text.

const MINUTE = 60,
  HOUR = 3600,
  DAY = 86400;
const SECONDS_IN = { d: DAY, h: HOUR, min: MINUTE, s: 1, ms: 1e-3, µs: 1e-6, us: 1e-6, ns: 1e-9 };
const ROUND_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

// By the end of a name. Endings that often mean something else, such as `_a` and `_min`, are left out.
const UNITS = new Map(
  Object.entries({
    ...{ s: "s", s2: "s²", ms: "ms", ns: "ns", hours: "h", days: "d", hz: "Hz" },
    ...{ m: "m", m2: "m²", m3: "m³", mm: "mm", km: "km", deg: "°", rad: "rad", kg: "kg", litres: "L" },
    ...{ mps: "m/s", m_s: "m/s", mps2: "m/s²", m_s2: "m/s²", kmh: "km/h", vph: "veh/h" },
    ...{ kw: "kW", kwh: "kWh", kpa: "kPa", degc: "°C", dbm: "dBm", pct: "%", percent: "%", bytes: "B" },
  }),
);

function unitIn(name) {
  const words = name
    .replace(/(\[\d+\])+$|\.(min|mean|max)$/, "")
    .split(".")
    .at(-1)
    .toLowerCase();
  const [, amount, per] = words.match(/^(.*)_per_(s|h|hour|d|day|m|km)$/) ?? [null, words];
  const endings = amount.split("_").slice(1);
  const unit = UNITS.get(endings.slice(-2).join("_")) ?? UNITS.get(endings.at(-1)) ?? "";
  return per ? `${unit}/${per}` : unit;
}

function number(value, digits = 5) {
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return String(value);
  const size = Math.abs(value);
  if (size >= 1e15 || size < 1e-4) return value.toExponential(2);
  return size >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

/** Such as "150 s", "12 min 30 s" or "3 d 6 h". `readable` in times.py has the same rule. */
function duration(time) {
  if (time > 0 && time < 0.1) {
    const unit = ["ms", "µs"].find((name) => time >= SECONDS_IN[name]) ?? "ns";
    return `${number(time / SECONDS_IN[unit], 9)} ${unit}`;
  }
  if (time < 10 * MINUTE) return `${number(time, 12)} s`;
  let rest = Number(time.toFixed(time < DAY ? 3 : 0));
  const parts = ["d", "h", "min"].map((unit) => {
    const count = Math.floor(rest / SECONDS_IN[unit]);
    rest -= count * SECONDS_IN[unit];
    return count && `${count} ${unit}`;
  });
  rest = Number(rest.toFixed(3));
  return [...parts, rest && `${number(rest, 8)} s`].filter(Boolean).join(" ");
}

const zoneFormat = remembered(({ zone }) =>
  new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }));

/** How far the scenario's clocks are ahead of UTC at an instant, in milliseconds. */
function zoneOffset(instant) {
  const { about } = store,
    text = about.zone && Math.abs(instant) < 8e15 ? zoneFormat(about).format(instant) : about.start;
  const [, sign, hours, minutes] = text?.match(/([-+])(\d\d):(\d\d)(:\d\d)?$/) ?? [null, "+", 0, 0];
  return (sign === "-" ? -1000 : 1000) * (hours * HOUR + minutes * MINUTE);
}

/** What the scenario's clocks read at a time of the run, in milliseconds as if they kept UTC; or NaN. */
function clockReading(time) {
  const instant = Date.parse(store.about.start) + Math.round(time * 1000);
  return instant + zoneOffset(instant);
}

function timeAtReading(reading) {
  const instant = reading - zoneOffset(reading - zoneOffset(reading));
  return (instant - Date.parse(store.about.start)) / 1000;
}

/** A time of the run: its date, if the scenario has a start. */
function moment(time) {
  const date = new Date(clockReading(time));
  if (Number.isNaN(date.getTime())) return duration(time);
  return date
    .toISOString()
    .replace("T", " ")
    .replace(/(:00)?\.000Z$|Z$/, "");
}

/** The seconds of "90", "1h 30min", "1:30:00", or with a start "2026-03-01 06:00" or "06:00"; else NaN. */
function typedTime(typed) {
  const text = typed.trim().replace("μ", "µ");
  if (/^\d{4}-\d\d-\d\d/.test(text))
    return timeAtReading(Date.parse(`${text.replace(/\s+/, "T")}${text.length > 10 ? "" : "T00:00"}Z`));
  if (/^\d+(:\d\d){1,2}(\.\d+)?$/.test(text)) {
    if (store.about.start) return typedTime(`${moment(reader.time).slice(0, 10)} ${text.replace(/^\d:/, "0$&")}`);
    return text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  }
  const term = /\s*(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+)\s*(min|[mµun]s|[dhs]|$)/giy;
  const terms = [...text.matchAll(term)];
  if (!text || terms.map(([whole]) => whole).join("") !== text) return NaN;
  const seconds = terms.reduce((sum, [, count, unit]) => sum + count * SECONDS_IN[unit.toLowerCase() || "s"], 0);
  return Number(seconds.toFixed(9));
}

/** The least of 1, 2 or 5 times a power of ten that is no less than this. */
function roundNumber(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

function roundDuration(least) {
  if (least <= 10) return roundNumber(least);
  return ROUND_STEPS.find((step) => step >= least) ?? DAY * roundNumber(Math.max(1, least / DAY));
}

/** A time to a two-thousandth of a span or so, for a pointer, or a clock that would otherwise flicker. */
function roughly(time, span) {
  const step = roundDuration((span || 1) / 4000);
  return Number((Math.round(time / step) * step).toFixed(9));
}

const paceName = (pace) =>
  !pace ? "Flat out" : pace < MINUTE ? `${number(pace)}×` : `${duration(pace).replace(/^60 s/, "1 min")}/s`;
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const isObject = (value) => value !== null && typeof value === "object";
const modeName = (mode) => mode.join(" + ");
const parentOf = (path) => (path.includes("/") ? path.slice(0, path.lastIndexOf("/")) || "/" : "/");
const lastName = (path) => path.slice(path.lastIndexOf("/") + 1) || path;
const contains = (text, filter) => text.toLowerCase().includes(filter.trim().toLowerCase());

/** The record has the values of a small numpy array, and the summary of a large one. */
const isArray = (value) =>
  isObject(value) && "dtype" in value && Array.isArray(value.shape);

function briefArray(array) {
  const kind = `${typeof array.dtype === "string" ? array.dtype : "records"}[${array.shape.join(" × ")}]`;
  const isShort = "values" in array && array.shape.reduce((a, b) => a * b, 1) <= 6;
  return isShort ? `${kind} ${brief(array.values)}` : kind;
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
  return isList ? `[${text}]` : depth || !text ? `{${text}}` : text;
}
