// How the shapes of cotick.scene are painted, and the messages that pass between them.

const LONGEST_GLIDE_S = 5,
  MESSAGE_LINGERS_S = 1.5,
  MOST_ARROWS = 200,
  MESSAGE_COLOUR = "#d6336c";
const NAME_AT = { line: 4, area: 3, box: 6, circle: 4, label: 4 }; // where a shape's name is in its array
const nameOf = (shape) => shape[NAME_AT[shape[0]]];
const hasCentre = (shape) => ["box", "circle", "label"].includes(shape[0]);

function trace(pen, points, place) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...place(point));
}

const PAINTERS = {
  line(pen, { place, scale }, tint, points, width, colour, name, dashed) {
    withProperties(pen, { strokeStyle: tint ?? colour, lineWidth: Math.max(1, width * scale) });
    pen.setLineDash(dashed ? [7, 7] : []);
    trace(pen, points, place);
    pen.stroke();
  },
  area(pen, { place }, tint, points, colour) {
    pen.fillStyle = tint ?? colour;
    trace(pen, points, place);
    pen.fill();
  },
  box(pen, { place, scale }, tint, at, length, width, angle, colour) {
    const long = Math.max(3, length * scale),
      wide = Math.max(2, width * scale);
    pen.save();
    pen.translate(...place(at));
    pen.rotate((-angle * Math.PI) / 180);
    pen.fillStyle = tint ?? colour;
    pen.beginPath();
    pen.roundRect(-long / 2, -wide / 2, long, wide, Math.min(2, wide / 4));
    pen.fill();
    pen.restore();
  },
  circle(pen, { place, scale }, tint, at, radius, colour) {
    pen.fillStyle = tint ?? colour;
    pen.beginPath();
    pen.arc(...place(at), Math.max(1.5, radius * scale), 0, 2 * Math.PI);
    pen.fill();
  },
  label(pen, { place }, tint, at, text, colour) {
    withProperties(pen, { fillStyle: tint ?? colour, textAlign: "center" }).fillText(text, ...place(at));
  },
};

const glideKey = (shape) => `${shape[0]} ${nameOf(shape)}`;
const centresOf = remembered(
  ({ shapes }) =>
    new Map(shapes.filter((shape) => hasCentre(shape) && nameOf(shape)).map((shape) => [glideKey(shape), shape[1]])),
);

/** The shapes at a time, with the named ones part of the way to where the next frame has them. */
function shapesAt(frames, time) {
  const index = countUpTo(frames, time),
    frame = frames[index - 1],
    next = frames[index];
  if (!frame || !next || next.time - frame.time > LONGEST_GLIDE_S) return frame?.shapes ?? [];
  const share = (time - frame.time) / (next.time - frame.time);
  return frame.shapes.map((shape) => {
    const goal = centresOf(next).get(glideKey(shape));
    return goal
      ? shape.with(
          1,
          shape[1].map((value, axis) => value + share * (goal[axis] - value)),
        )
      : shape;
  });
}

/** In the colour of its entity's finest active resolution. */
function paintOutline(pen, place, points, colour, isChosen) {
  trace(pen, points, place);
  pen.closePath();
  pen.setLineDash([]);
  withProperties(pen, { fillStyle: `${colour}17`, strokeStyle: colour, lineWidth: isChosen ? 2.5 : 1 }).fill();
  pen.stroke();
}

function paintTag(pen, [x, y], text, colour) {
  const width = pen.measureText(text).width + 12;
  withProperties(pen, { fillStyle: "#ffffffe6", strokeStyle: colour, lineWidth: 1 }).beginPath();
  pen.roundRect(x - width / 2, y - 9, width, 18, 9);
  pen.fill();
  pen.stroke();
  write(pen, text, x, y + 0.5, "center", INK);
}

function isInside([x, y], corners) {
  const crosses = ([x1, y1], [x2, y2]) => y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  return corners.filter((corner, index) => crosses(corner, corners.at(index - 1))).length % 2 === 1;
}

/** Paints the messages, and returns whether there were any. */
function drawMessages(pen, places, time) {
  const messages = store.logs.get("message"),
    first = countUpTo(messages, time - MESSAGE_LINGERS_S);
  const arrows = messages
    .slice(first, first + MOST_ARROWS)
    .filter(
      (message) => message.send_time <= time && places.has(message.sender) && places.has(message.receiver),
    );
  withProperties(pen, {
    lineWidth: 1.2,
    fillStyle: MESSAGE_COLOUR,
    strokeStyle: MESSAGE_COLOUR,
    textAlign: "center",
  });
  const captioned = new Set(),
    areFew = arrows.length <= 8;
  for (const message of arrows) {
    const [x1, y1] = places.get(message.sender),
      [x2, y2] = places.get(message.receiver);
    const lift = Math.min(70, 24 + Math.hypot(x2 - x1, y2 - y1) / 4),
      [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2 - lift];
    const share = time >= message.time ? 1 : (time - message.send_time) / (message.time - message.send_time);
    const along = (start, bend, end) =>
      (1 - share) ** 2 * start + 2 * share * (1 - share) * bend + share ** 2 * end;
    pen.globalAlpha = areFew ? 1 : 0.35;
    pen.setLineDash(share < 1 ? [3, 3] : []);
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.quadraticCurveTo(x, y, x2, y2);
    pen.stroke();
    pen.beginPath();
    pen.arc(along(x1, x, x2), along(y1, y, y2), areFew ? 3 : 2, 0, 2 * Math.PI);
    pen.fill();
    if (areFew && !captioned.has(message.sender)) {
      pen.fillText(
        (typeof message.content === "string" ? message.content : message.type).slice(0, 40),
        x,
        y - 4,
      );
      captioned.add(message.sender);
    }
  }
  pen.globalAlpha = 1;
  pen.setLineDash([]);
  return arrows.length > 0;
}
