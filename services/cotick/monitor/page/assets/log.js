// The messages and events up to the time shown, latest first.

const LOG_ROWS = 100;
const messageRow = remembered((entry) => [
  moment(entry.time),
  entry.sender,
  entry.receiver,
  entry.type,
  brief(entry.content),
  moment(entry.send_time),
  String(entry.id),
]);
const MESSAGE_HEADINGS = ["Time", "From", "To", "Type", "Content", "Sent", "Id"];
const LOGS = {
  message: { tab: "Messages", headings: MESSAGE_HEADINGS, row: messageRow },
  undeliverable: { tab: "Undeliverable", headings: MESSAGE_HEADINGS, row: messageRow },
  event: {
    tab: "Events",
    headings: ["Time", "From", "Port", "Value"],
    row: remembered((entry) => [moment(entry.time), entry.source, entry.port, brief(entry.value)]),
  },
  steering: {
    tab: "Steering",
    headings: ["Time", "What"],
    row: (entry) => [moment(entry.time), steeringText(entry)],
  },
};
let chosenLog = null;

function latestRows(kind, count, filter) {
  const entries = store.logs.get(kind),
    rows = [];
  for (let index = count - 1; index >= 0 && rows.length < LOG_ROWS; index--) {
    const row = LOGS[kind].row(entries[index]);
    if (row.some((cell) => contains(cell, filter))) rows.push(row);
  }
  return rows;
}

function drawLog() {
  const kinds = Object.keys(LOGS).filter((kind) => ["message", "event"].includes(kind) || store.logs.get(kind).length);
  const kind = chosenLog ?? kinds.find((one) => store.logs.get(one).length) ?? "message";
  const filter = find("#log input").value,
    count = countUpTo(store.logs.get(kind), reader.time);
  refill(find("#log .tabs"), [kind, kinds.length], () =>
    kinds.map((one) =>
      withProperties(make("button", LOGS[one].tab), {
        ariaPressed: one === kind,
        onclick: () => redraw((chosenLog = one)),
      }),
    ),
  );
  refill(find("#log .scroller"), [store, kind, count, filter], () => {
    const rows = latestRows(kind, count, filter);
    if (!rows.length)
      return make("p.note", filter ? "Nothing up to this time matches." : "None up to this time.");
    return [
      table(LOGS[kind].headings, rows),
      rows.length === LOG_ROWS && make("p.note", "For earlier ones, move the slider back or use the filter."),
    ];
  });
}
