// The header: the state, the clock, and the buttons that steer a run, play a stored one, or jump in time.

const PACES = [0.01, 0.1, 0.5, 1, 2, 5, 10, 30, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];
const SILENT_AFTER_S = 4,
  HELD_AFTER_S = 1;
const TITLE = document.title;

const playback = { on: false, movedAt: 0 };

const isOutOfTouch = () =>
  isLive && !store.isOver && (contact.lost || (store.on_the_bus && store.silent_s > SILENT_AFTER_S));
const canSteer = () => isLive && !store.isOver && !contact.lost && Boolean(store.on_the_bus && store.status);

/** What the second button steps by: about a hundredth of the run. */
const strideOf = (until) => [DAY, HOUR, MINUTE, 1, 1e-3].find((step) => step <= (until ?? 100) / 10) ?? 1e-6;

// Each is a list of lists of entries, in the order of time.
const LANDMARKS = {
  switch: () => [...store.sources("resolution").values()],
  message: () => [store.logs.get("message"), store.logs.get("undeliverable")],
  miss: () => store.misses.filter(({ time }) => time !== null).map((miss) => [miss]),
  steering: () => [store.logs.get("steering")],
};

function landmark(kind, direction) {
  const { time } = reader,
    before = time - Math.max(1e-10, time * Number.EPSILON);
  const found = LANDMARKS[kind]()
    .map((entries) => (direction > 0 ? entries[countUpTo(entries, time)] : lastAt(entries, before)))
    .filter(Boolean);
  return found.reduce((best, one) => (best && direction * (best.time - one.time) <= 0 ? best : one), null);
}

function jump(direction) {
  const kind = find("#landmark").value,
    found = landmark(kind, direction);
  if (found) reader.choose({ chosenTime: found.time, ...(kind === "switch" && { chosenPath: found.source }) });
}

/** A time that a live run has yet to reach is where it will pause. */
function goToTyped(input) {
  const time = typedTime(input.value);
  if (!(time >= 0)) return tell(`“${input.value}” is no time of this run. Type 90, 1.5 min or 2d 6h.`);
  input.blur();
  const ahead = time - (store.status?.time ?? Infinity);
  if (ahead > 0 && canSteer()) return command({ command: "step", seconds: ahead });
  tell(time > store.end ? `The run has got no further than ${moment(store.end)}.` : "");
  reader.choose({ chosenTime: time < store.end ? time : null });
}

function play(now) {
  if (!playback.on) return;
  const time = reader.time + (Math.max(0, now - playback.movedAt) / 1000) * find("#speed").value;
  Object.assign(playback, { on: time < store.end, movedAt: now });
  reader.choose({ chosenTime: time });
  requestAnimationFrame(play);
}

function wireControls() {
  find("#slider").oninput = ({ target }) => {
    const atEnd = target.valueAsNumber >= store.end * (1 - 1e-9);
    reader.choose({ chosenTime: atEnd ? null : roughly(target.valueAsNumber, store.end) });
  };
  withProperties(find("#time"), {
    onfocus: ({ target }) => target.select(),
    onblur: redraw,
    onkeydown: ({ key, target }) => void (key === "Enter" ? goToTyped(target) : key === "Escape" && target.blur()),
  });
  find("#earlier").onclick = () => jump(-1);
  find("#later").onclick = () => jump(1);
  find("#now").onclick = () => reader.choose({ chosenTime: null, zoom: null });
  find("#pause").onclick = () => command({ command: store.status.state === "paused" ? "continue" : "pause" });
  find("#step").onclick = () => command({ command: "step" });
  find("#stride").onclick = () => command({ command: "step", seconds: strideOf(store.until) });
  find("#stop").onclick = () => command({ command: "stop" });
  find("#pace").onchange = ({ target }) => command({ command: "pace", pace: Number(target.value) });
  find("#play").onclick = () => {
    Object.assign(playback, { on: !playback.on, movedAt: performance.now() });
    reader.choose({ chosenTime: playback.on && reader.time >= store.end ? 0 : roughly(reader.time, store.end) });
    requestAnimationFrame(play);
  };
}

function noticeText() {
  const { status } = store;
  if (!isLive || contact.answer) return contact.answer;
  if (store.behind !== null && contact.cursor) {
    const isCutOff = contact.lost || (store.isOver && store.on_the_bus);
    if (isCutOff) return `This page has the record up to ${moment(store.end)} only. cotick report shows it all.`;
    if (store.end) return `Catching up with the record, at ${moment(roughly(store.end, store.end))}.`;
  }
  if (store.isOver) return "";
  if (contact.lost) return "The page's server does not answer. If the run was killed, cotick resume finishes it.";
  if (store.on_the_bus === false) return status ? "" : "This run is on no broker, so the page cannot steer it.";
  if (!status) return "Waiting to hear from the run.";
  if (isOutOfTouch()) return `The coordinator has been silent for ${store.silent_s.toFixed(0)} s.`;
  const waits = status.waiting_for.filter((wait) => wait.for_s >= HELD_AFTER_S);
  const named = waits
    .slice(0, 4)
    .map(({ host, reason, for_s, whereabouts }) =>
      `${host} (${reason}, ${for_s.toFixed(0)} s${whereabouts ? `; it runs ${whereabouts}` : ""})`);
  return waits.length ? `Time is waiting for ${named.join(", ")}${waits.length > 4 ? ", and more" : ""}.` : "";
}

function drawTitle() {
  document.title = store.isOver ? `${stateOf()[0]} · ${TITLE}` : TITLE;
}

/** The paces that would get through the run in a second to ten hours. */
function drawPaces() {
  const pace = store.status?.pace ?? 0,
    fits = (one) => one === 1 || (store.until ? one <= store.until && one >= store.until / 36000 : one >= 0.1);
  const paces = [...new Set([...PACES.filter(fits), pace || 1])].sort((a, b) => a - b);
  offer(find("#pace"), [...paces, 0], pace, paceName);
  const speed = roundDuration((store.end || 1) / 90); // the whole run in about a minute
  const speeds = [0.01, 0.1, 0.3, 1, 3, 10].map((factor) => roundDuration(factor * speed));
  offer(find("#speed"), [...new Set([...speeds, 1])].sort((a, b) => a - b), speed, paceName);
}

function drawControls() {
  const [state, tone] = stateOf(),
    { until } = store;
  say(withProperties(find("#state"), { className: `pill ${tone}` }), state);
  drawTitle();
  const isMoving = playback.on || (state.startsWith("running") && reader.chosenTime === null);
  const time = moment(isMoving ? roughly(reader.time, until ?? store.end) : reader.time);
  if (document.activeElement !== find("#time")) find("#time").value = time;
  find("#time").classList.toggle("dated", Boolean(store.about.start));
  say(find("#until"), until === null ? "" : store.about.start ? `to ${moment(until)}` : `of ${duration(until)}`);
  withProperties(find("#slider"), { max: store.end, value: reader.time });

  const notice = noticeText(),
    description = store.about.description || store.describe(store.layoutAt(0).members[0]).doc || "";
  say(withProperties(find("#notice"), { hidden: !notice, title: notice }), notice);
  say(withProperties(find("#description"), { hidden: Boolean(notice), title: description }), description);
  find("#earlier").disabled = !landmark(find("#landmark").value, -1);
  find("#later").disabled = !landmark(find("#landmark").value, 1);

  const isHistory = !isLive || store.isOver;
  find("#now").hidden = isHistory || reader.chosenTime === null;
  find("#live-controls").hidden = isHistory;
  find("#stored-controls").hidden = !isHistory;
  for (const control of find("#live-controls").children) control.disabled = !canSteer();
  say(find("#pause"), store.status?.state === "paused" ? "Continue" : "Pause");
  say(find("#stride"), `+${duration(strideOf(until)).replace("60 s", "1 min")}`);
  say(find("#play"), playback.on ? "Pause" : "Play");
  drawPaces();
}
