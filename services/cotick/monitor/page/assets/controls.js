// The header: the clock, the slider, and the buttons that steer a run or play a stored one.

const PACES = [0.1, 0.5, 1, 2, 5, 10, 100, 0];
const SILENT_AFTER_S = 4,
  HELD_AFTER_S = 1,
  ANSWER_SHOWN_MS = 6000;
const token = new URLSearchParams(location.search).get("token");

const contact = { lost: false, answer: "", answerTimer: 0 };
const playback = { on: false, movedAt: 0 };

async function ask(path, options = {}) {
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

async function command(fields, acknowledgement = "") {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  };
  try {
    contact.answer = JSON.parse(await ask("command", options)).error ?? acknowledgement;
  } catch (error) {
    contact.answer = error.message;
  }
  clearTimeout(contact.answerTimer);
  contact.answerTimer = setTimeout(() => redraw((contact.answer = "")), ANSWER_SHOWN_MS);
  reader.choose({ chosenTime: null });
}

const canSteer = () => isLive && !store.isOver && !contact.lost;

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
  find("#follow").onclick = () => reader.choose({ chosenTime: null });
  find("#pause").onclick = () => command({ command: store.status.state === "paused" ? "continue" : "pause" });
  find("#step").onclick = () => command({ command: "step" });
  find("#one-second").onclick = () => command({ command: "step", seconds: 1 });
  find("#pace").onchange = ({ target }) => command({ command: "pace", pace: Number(target.value) });
  find("#play").onclick = () => {
    Object.assign(playback, { on: !playback.on, movedAt: performance.now() });
    reader.choose(playback.on && reader.time >= store.end ? { chosenTime: 0 } : {});
    requestAnimationFrame(play);
  };
}

function noticeText() {
  const { status } = store;
  if (!isLive || contact.answer) return contact.answer;
  if (status && store.isOver) return "The run is over. cotick report makes a lasting page of its folder.";
  if (contact.lost) return "This page's server does not answer. What is shown may be out of date.";
  if (!status) return "Waiting to hear from the run.";
  if (store.silent_s > SILENT_AFTER_S)
    return `The coordinator has been silent for ${store.silent_s.toFixed(0)} s.`;
  const waits = status.waiting_for.filter((wait) => wait.for_s >= HELD_AFTER_S);
  const named = waits.slice(0, 4).map((wait) => `${wait.host} (${wait.reason}, ${wait.for_s.toFixed(0)} s)`);
  return waits.length
    ? `Time is waiting for ${named.join(", ")}${waits.length > 4 ? ", and more" : ""}.`
    : "";
}

/** Leaves the choice alone unless the options or the run's own value have changed. */
function offer(select, values, chosen, name) {
  refill(select, [values.join(), chosen], () =>
    values.map((value) => new Option(name(value), value, false, value === chosen)),
  );
}

function drawControls() {
  const { status, summary } = store,
    isStale = status && !store.isOver && (contact.lost || store.silent_s > SILENT_AFTER_S);
  const state = isStale ? "out of touch" : (status?.state ?? summary?.status ?? "connecting");
  const until = isLive ? status?.until : store.end;
  say(withProperties(find("#state"), { className: `pill ${isStale ? "bad" : (TONES[state] ?? "")}` }), state);
  const time = playback.on || state === "running" ? roughly(reader.time, store.end) : reader.time;
  say(find("#clock"), duration(time) + (until == null ? "" : ` of ${duration(until)}`));
  withProperties(find("#slider"), { max: store.end, value: reader.time });
  say(find("#notice"), noticeText());
  find("#notice").hidden = !find("#notice").textContent;

  const isHistory = !isLive || (Boolean(status) && store.isOver);
  find("#follow").hidden = isHistory || reader.chosenTime === null;
  find("#live-controls").hidden = isHistory;
  find("#stored-controls").hidden = !isHistory;
  for (const control of find("#live-controls").children) control.disabled = !canSteer();
  say(find("#pause"), state === "paused" ? "Continue" : "Pause");
  say(find("#play"), playback.on ? "Stop" : "Play");
  const pace = status?.pace ?? 0;
  offer(find("#pace"), PACES.includes(pace) ? PACES : [pace, ...PACES], pace, (value) =>
    value ? `Pace ${number(value)}×` : "Flat out",
  );
  const speed = 10 ** Math.round(Math.log10((store.end || 1) / 60)); // the whole run in about a minute
  offer(
    find("#speed"),
    [0.1, 0.5, 1, 2, 5, 10].map((factor) => factor * speed),
    speed,
    (value) => `${number(value)}×`,
  );
}
