// What the drawings share.

const INK = "#1b2533",
  FAINT = "#5d6b7e",
  GRID = "#e6eaf0",
  BAD = "#c62f2f";
const FONT = '11px system-ui, "Liberation Sans", sans-serif';
const AXIS_HEIGHT = 18;

/** A blank drawing context, in CSS pixels, that is sharp on any screen; and its width and height. */
function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas,
    pen = canvas.getContext("2d");
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [withProperties(pen, { font: FONT, textBaseline: "middle" }), width, height];
}

function rule(pen, x1, y1, x2, y2, colour, lineWidth = 1) {
  withProperties(pen, { strokeStyle: colour, lineWidth }).beginPath();
  pen.moveTo(x1, y1);
  pen.lineTo(x2, y2);
  pen.stroke();
}

function dot(pen, x, y, radius, colour) {
  withProperties(pen, { fillStyle: colour }).beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function write(pen, text, x, y, textAlign = "left", fillStyle = FAINT) {
  withProperties(pen, { textAlign, fillStyle }).fillText(text, x, y);
}

/** The multiples of a step from low to high. */
function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9),
    length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: length < 100 ? length : 0 }, (_, index) => (first + index) * step);
}

/** Labels the span of time that is shown along an edge. Returns where a time lies on it, and the inverse. */
function timeAxis(pen, left, right, y) {
  const [from, to] = reader.span,
    step = roundDuration((to - from) / Math.max(2, (right - left) / 72));
  const place = (time) => left + ((right - left) * (time - from)) / (to - from);
  // With a start date, the ticks fall on round times of day.
  const times = store.about.start
    ? ticks(clockReading(from) / 1000, clockReading(to) / 1000, step).map((tick) => timeAtReading(1000 * tick))
    : ticks(from, to, step).map((tick) => Number(tick.toFixed(9)));
  let free = -Infinity;
  for (const time of times) {
    const text = tickText(time, step);
    const width = pen.measureText(text).width,
      x = Math.max(0, Math.min(place(time) - width / 2, right - width));
    rule(pen, place(time), y, place(time), y + 3, "#b4c0cf");
    if (x < free) continue;
    write(pen, text, x, y + 11);
    free = x + width + 8;
  }
  const timeAt = (x) =>
    Math.max(from, Math.min(to, roughly(from + ((x - left) / (right - left)) * (to - from), to - from)));
  return { place, timeAt };
}

function tickText(time, step) {
  const isInMinutes = step >= MINUTE && time < 10 * MINUTE && reader.span[1] >= 10 * MINUTE;
  if (!store.about.start) return !time ? "0" : isInMinutes ? `${time / MINUTE} min` : duration(time);
  const [date, timeOfDay] = moment(time).split(" ");
  return step >= 30 * DAY ? date : step >= DAY || timeOfDay === "00:00" ? date.slice(5) : timeOfDay;
}

/** The time that the reader has chosen, and the misses. */
function drawMarks(pen, place, top, bottom) {
  const [from, to] = reader.span,
    mark = (time, colour, width) =>
      time >= from && time <= to && rule(pen, place(time), top, place(time), bottom, colour, width);
  for (const { time } of store.misses) if (time !== null) mark(time, `${BAD}99`, 1.5);
  if (reader.chosenTime !== null) mark(reader.time, INK, 1);
}
