// The run over time: its steering and misses, its messages, and a row of modes for each entity.

const ROWS_HEIGHT = 92,
  LANE_HEIGHT = 18,
  MESSAGES_HEIGHT = 12,
  MOST_ROWS = 2000;
const timeline = { rows: [], marks: [], top: 0, rowHeight: 1, left: 0, timeAt: () => 0 };

/** Every entity with resolutions that the run has had, with its lifetime. */
function lifetimes() {
  const layouts = store.list("layout");
  const known = (store.lifetimes ??= { read: 0, rows: new Map() });
  for (; known.read < layouts.length; known.read++) {
    const { time, members } = layouts[known.read],
      present = new Set(members.map(({ path }) => path));
    for (const [path, row] of known.rows) row.to = present.has(path) ? null : (row.to ?? time);
    for (const member of members) {
      if (member.resolutions?.length > 1) lookUp(known.rows, member.path, () => ({ member, from: time, to: null }));
    }
  }
  return [...known.rows.values()];
}

function steeringWords({ command, pace, seconds, entity, mode }) {
  if (command === "pace") return pace ? `pace ${paceName(pace)}` : "flat out";
  if (command === "step") return seconds ? `step ${duration(seconds)}` : "step";
  return [command, entity, mode?.length && `${command === "hold" ? "in" : "to"} ${modeName(mode)}`].filter(Boolean).join(" ");
}

const steeringText = (entry) => `${steeringWords(entry)}, by ${entry.by}`;

/** A mode of several resolutions is striped. A dark edge shows where it is held by hand. */
function drawRow(pen, { member, from, to }, top, height, place) {
  const switches = store.list("resolution", member.path),
    end = place(to ?? store.end);
  let x = Math.max(timeline.left, place(from)),
    mode = switches[0]?.old ?? member.mode;
  const paint = (until) => {
    mode.forEach((name, index) => {
      pen.fillStyle = store.colourOf(name);
      pen.fillRect(x, top + (index * height) / mode.length, Math.max(1, until - x), height / mode.length);
    });
    if (height >= 13 && until - x > pen.measureText(modeName(mode)).width + 10)
      write(pen, modeName(mode), x + 5, top + height / 2 + 0.5, "left", "#fff");
  };
  for (const change of switches) {
    const next = Math.round(place(change.time));
    if (next > x) paint(next); // of many switches within a pixel, the last is shown
    [x, mode] = [Math.max(x, next), change.new];
  }
  paint(end);
  store.list("cause", member.path).forEach(({ time, held, refused }, index, causes) => {
    const next = causes[index + 1] ? place(causes[index + 1].time) : end;
    if (held) rule(pen, place(time) - 1, top + 1.5, next, top + 1.5, INK, 3);
    if (refused) dot(pen, place(time), top + height / 2, 3.5, BAD);
  });
}

function marksOfRun() {
  const { ending } = store;
  const marks = [
    ...store.misses.map(({ time, name }) => ({ time, word: "missed", text: `missed: ${name}`, colour: BAD })),
    ending?.status === "failed" && { time: ending.end_time, word: "failed", text: ending.error, colour: BAD },
    ...store.logs
      .get("steering")
      .map((entry) => ({ time: entry.time, word: steeringWords(entry), text: steeringText(entry), colour: INK })),
  ];
  return marks.filter((mark) => mark && mark.time !== null);
}

/** Every mark has its dot. Its word is written where there is room, for faults first and then the latest. */
function drawMarksOfRun(pen, place, width) {
  const [from, to] = reader.span,
    y = LANE_HEIGHT / 2 - 1;
  timeline.marks = marksOfRun()
    .filter(({ time }) => time >= from && time <= to)
    .map((mark) => ({ ...mark, x: place(mark.time) }));
  const marks = timeline.marks.toReversed().sort((a, b) => (b.colour === BAD) - (a.colour === BAD));
  const taken = marks.map(({ x }) => [x - 3, x + 3]);
  for (const { x, colour } of marks.toReversed()) dot(pen, x, y, 3.5, colour);
  for (const { x, word, colour } of marks.slice(0, 100)) {
    const length = pen.measureText(word).width;
    const start = x + length + 8 < width ? x + 6 : x - 6 - length;
    if (taken.some(([left, right]) => start < right && start + length > left)) continue;
    write(pen, word, start, y + 0.5, "left", colour);
    taken.push([start - 4, start + length + 4]);
  }
}

function drawMessageLane(pen, place) {
  for (const [kind, colour] of Object.entries({ message: "#8796aa", undeliverable: BAD })) {
    pen.fillStyle = colour;
    for (const x of new Set(store.logs.get(kind).map(({ time }) => Math.round(place(time)))))
      pen.fillRect(x - 1, LANE_HEIGHT, 1.5, MESSAGES_HEIGHT - 4);
  }
}

function drawRowNames(pen) {
  const { rows, rowHeight, top, left } = timeline,
    every = Math.ceil(12 / rowHeight);
  const chosenPath = reader.member?.path,
    chosen = rows.findIndex(({ member }) => member.path === chosenPath);
  rows.forEach(({ member }, index) => {
    const hasRoom = index % every === 0 && (chosen < 0 || Math.abs(index - chosen) >= every);
    const y = top + index * rowHeight + Math.max(5, rowHeight / 2 - 1);
    if (index === chosen || hasRoom) write(pen, member.path, left - 8, y, "right", index === chosen ? INK : FAINT);
  });
}

function drawTimeline() {
  const filter = find("#diagram input").value,
    canvas = find("#timeline canvas");
  const known = (store.settings ?? store.about).record === false ? [] : lifetimes();
  const rows = known.filter(({ member }) => contains(member.path, filter)).slice(0, MOST_ROWS);
  const hasMessages = store.logs.get("message").length + store.logs.get("undeliverable").length > 0;
  const top = LANE_HEIGHT + (hasMessages ? MESSAGES_HEIGHT : 0),
    rowHeight = Math.min(20, ROWS_HEIGHT / rows.length);
  const bottom = top + Math.round(rowHeight * rows.length);
  canvas.style.height = `${bottom + AXIS_HEIGHT}px`;
  const [pen, width] = blank(canvas);
  const longest = Math.max(58, ...rows.map(({ member }) => pen.measureText(member.path).width));
  const left = Math.round(Math.min(width / 4, longest + 12)),
    { place, timeAt } = timeAxis(pen, left, width - 4, bottom);
  Object.assign(timeline, { rows, top, rowHeight, left, timeAt });

  write(pen, "run", left - 8, LANE_HEIGHT / 2, "right");
  if (hasMessages) write(pen, "messages", left - 8, LANE_HEIGHT + 4, "right");
  rule(pen, left, bottom + 0.5, width - 4, bottom + 0.5, GRID);
  drawRowNames(pen);
  drawMarksOfRun(pen, place, width);
  pen.beginPath();
  pen.rect(left, 0, width - 3 - left, bottom);
  pen.clip();
  drawMessageLane(pen, place);
  const gap = rowHeight >= 12 ? 3 : rowHeight >= 5 ? 1 : 0;
  rows.forEach((row, index) => drawRow(pen, row, top + index * rowHeight, rowHeight - gap, place));
  drawMarks(pen, place, LANE_HEIGHT - 4, bottom);

  const names = [...new Set(rows.flatMap(({ member }) => member.resolutions))].slice(0, 16);
  const hasHolds = store.logs.get("steering").some((one) => one.command === "hold");
  refill(find("#timeline .legend"), [...names, hasHolds], () => [
    ...names.map((name) => make("span", swatch(store.colourOf(name)), name)),
    hasHolds && make("span", swatch(INK, "edge"), "held by hand"),
  ]);
  const switches = rows.reduce((sum, { member }) => sum + store.list("resolution", member.path).length, 0);
  const tally = counted(switches, "switch", "switches") + (store.thinned?.resolution ? " shown" : "");
  say(find("#timeline .note"), rows.length ? tally : "");
}

function rowText(member, time) {
  const switched = lastAt(store.list("resolution", member.path), time),
    causes = store.list("cause", member.path);
  const cause = switched && lastAt(causes, switched.time),
    latest = lastAt(causes, time);
  return [
    `${member.path}: ${modeName(store.modeAt(member, time))}`,
    switched && `since ${moment(switched.time)} ${cause ? causeText(cause) : ""}`,
    latest?.held && "held by hand",
    latest?.refused && latest !== cause && `at ${moment(latest.time)}, ${causeText(latest)}`,
  ];
}

function wireTimeline() {
  const canvas = find("#timeline canvas");
  const memberAt = (y) => timeline.rows[Math.floor((y - timeline.top) / timeline.rowHeight)]?.member;
  const scrub = (x) => reader.choose({ chosenTime: timeline.timeAt(x) < store.end ? timeline.timeAt(x) : null });
  canvas.onpointerdown = ({ offsetX, offsetY }) => {
    reader.choose({ chosenPath: memberAt(offsetY)?.path ?? reader.chosenPath });
    if (offsetX >= timeline.left) scrub(offsetX);
  };
  canvas.onpointermove = ({ buttons, offsetX }) => buttons && scrub(offsetX);
  explain(canvas, (x, y) => {
    const near = timeline.marks.filter((mark) => Math.abs(mark.x - x) < 8).slice(-8);
    const lines =
      y < LANE_HEIGHT
        ? near.map(({ time, text }) => `${moment(time)}: ${text}`)
        : memberAt(y) && rowText(memberAt(y), timeline.timeAt(x));
    return lines?.filter(Boolean).join("\n");
  });
}
