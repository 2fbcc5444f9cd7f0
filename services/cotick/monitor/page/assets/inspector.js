// The chosen member: what it is, its mode and the buttons that switch it, its values, rules and connections.

const MOST_FIELDS = 100,
  MOST_WIRES = 20;
const unfolded = new Set(); // so that what the reader has opened stays open as the state changes

/** A value as rows of names and values. `origin` is the kind and source of its series, and `name` its own. */
function fields(value, origin, name = "") {
  if (!isObject(value)) return make("p", brief(value));
  const items = Object.entries(value);
  const rows = items.slice(0, MOST_FIELDS).flatMap(([key, item]) => {
    const label = Array.isArray(value) ? brief(item?.name ?? item?.id ?? key) : key;
    const inner = Array.isArray(value) ? `${name}[${label}]` : name ? `${name}.${key}` : key;
    return [make("dt", label), make("dd", nested(item, origin, inner))];
  });
  return make("dl.fields", rows, items.length > MOST_FIELDS && make("dt", `and ${items.length - MOST_FIELDS} more`));
}

/** A nested value is built only when it is opened. A value with a series is a button that charts it. */
function nested(value, [kind, source], name) {
  const key = keyOf(kind, source, name),
    series = store.plottable.get(key) ?? store.plottable.get(keyOf("array", source, name));
  if (series && value !== null) {
    const text = series.times ? withUnit(value, series) : brief(value);
    return button(text, () => pin([series.key]), { className: "value", title: "Chart this" });
  }
  if (!isObject(value) || !Object.keys(value).length) return brief(value);
  const details = make("details", make("summary", Array.isArray(value) ? counted(value.length, "item") : brief(value)));
  const fill = () => details.open && details.children.length === 1 && details.append(fields(value, [kind, source], name));
  details.open = unfolded.has(key);
  details.ontoggle = () => fill(unfolded[details.open ? "add" : "delete"](key));
  fill();
  return details;
}

function ruleList(rules, key) {
  if (!Array.isArray(rules)) return make("p", brief(rules));
  const item = (rule, index) => {
    const { kind, ...settings } = isObject(rule) ? rule : { kind: rule };
    const name = lastName(String(kind ?? "").replace(/[.:]/g, "/"));
    return [make("dt", `${index + 1}. ${name}`), make("dd", nested(settings, [`${key} ${index}`, ""], ""))];
  };
  return make("dl.fields.rules", rules.slice(0, MOST_FIELDS).flatMap(item));
}

function causeText({ by, refused, reason }) {
  if (refused) return `${modeName(refused)} was refused: ${reason}`;
  const named = {
    hand: "by hand",
    controller: "by its controller",
    select: "by its own select",
    outside: "by outside input: the scenario, a device or a client",
  };
  return Object.hasOwn(named, by) ? named[by] : `by ${by === "/" ? "the top network" : by.slice(1)}`;
}

function causeParts(member, cause) {
  const { select } = store.describe(member);
  const release = () => command({ command: "release", entity: member.path });
  if (cause?.refused)
    return make("p.callout.bad", `At ${moment(cause.time)}, ${causeText(cause)}.`, select && make("span.note", select));
  if (cause?.held)
    return make(
      "p.callout",
      `Held by hand since ${moment(cause.time)}. `,
      canSteer() && button("Give back", release, { title: "Let the controller choose again" }),
    );
  const switched = lastAt(store.list("resolution", member.path), reader.time);
  const reason = switched && lastAt(store.list("cause", member.path), switched.time);
  return switched && make("p.note", `Switched at ${moment(switched.time)} ${reason ? causeText(reason) : ""}`);
}

function switchParts(member, mode, cause) {
  const together = withProperties(make("input"), { type: "checkbox", checked: unfolded.has("together") });
  together.onchange = () => unfolded[together.checked ? "add" : "delete"]("together");
  const docs = new Map(Object.entries(store.describe(member).resolutions ?? {}));
  const row = (name) => {
    const others = mode.filter((active) => active !== name),
      toggled = mode.includes(name) ? others : [...others, name];
    const hold = () => command({ command: "hold", entity: member.path, mode: together.checked ? toggled : [name] });
    const content = [member.resolutions && swatch(store.colourOf(name)), name];
    return [
      button(content, hold, { ariaPressed: mode.includes(name), disabled: !canSteer() }),
      withProperties(make("span.note", docs.get(name)), { title: docs.get(name) ?? "" }),
    ];
  };
  return [
    make("h3", member.resolutions ? "Resolution" : "Network"),
    make("div.modes", (member.resolutions ?? member.networks).flatMap(row)),
    canSteer() && member.resolutions?.length > 1 && make("label.note", together, " Several at once"),
    causeParts(member, cause),
  ];
}

/** The latest value of each series of a kind, by name. */
function latestOf(kind, source, time) {
  const own = [...store.plottable.values()].filter((one) => one.kind === kind && one.source === source);
  const known = own.filter(({ name, times }) => times[0] <= time && !name.includes("["));
  return Object.fromEntries(known.map((series) => [series.name, valueAt(series, time)]));
}

/** A number comes from its series, which is exact where the entries have been thinned. */
function propertiesAt(path, time) {
  const known = [...store.propertiesOf(path)].filter(([, entries]) => entries[0].time <= time);
  const value = (name, entries) => {
    const series = store.plottable.get(keyOf("property", path, name));
    return (series && valueAt(series, time)) ?? lastAt(entries, time).value;
  };
  return Object.fromEntries(known.map(([name, entries]) => [name, value(name, entries)]));
}

function valueParts(member, { state, sampled, built, final }) {
  const { path } = member,
    { rules: publicRules, ...publicRest } = isObject(state?.public) ? state.public : {};
  const rules = state ? (state.rules ?? publicRules) : (final?.rules ?? member.rules);
  const part = (title, value, kind) => Object.keys(value ?? {}).length > 0 && [make("h3", title), fields(value, [kind, path])];
  const since = final ? "at the end" : sampled ? `at ${moment(sampled.time)}` : "as built";
  const isBlank = !(state || sampled || built || final || member.networks);
  return [
    state && part(`Public state at ${moment(state.time)}`, state.rules ? state.public : publicRest, "state"),
    part(`Fields ${since}`, final ?? { ...built?.fields, ...sampled?.fields }, "fields"),
    part("Properties", propertiesAt(path, reader.time), "property"),
    part("Last outputs", latestOf("event", path, reader.time), "event"),
    isBlank && !member.resolutions && make("p.note", "Its fields are followed with --ui or --record fields."),
    rules?.length > 0 && [make("h3", state ? "Rules" : `Rules ${final ? since : "as built"}`), ruleList(rules, `rules of ${path}`)],
  ].flat();
}

function wireParts(member, layout) {
  const wires = wiresOf(layout).filter(({ from, to }) => from[0] === member.path || to[0] === member.path);
  const end = ([path, port]) => (path === member.path ? port : `${path}.${port}`);
  const row = ({ from, to, delay }) =>
    make("p.note", `${end(from)} → ${end(to)}${delay ? `, after ${duration(delay)}` : ""}`);
  return wires.length
    ? [
        make("h3", "Connections"),
        ...wires.slice(0, MOST_WIRES).map(row),
        wires.length > MOST_WIRES && make("p.note", `and ${wires.length - MOST_WIRES} more`),
      ]
    : [];
}

function drawInspector() {
  const { member, time } = reader,
    layout = store.layoutAt(time);
  const select = find("#inspector select"),
    [heading, switches, values, wires] = find("#inspector .scroller").children;
  if (!member) return;
  const { path } = member,
    name = (one) => (one === "/" ? "Top network" : one);
  select.onchange = () => reader.choose({ chosenPath: select.value });
  offer(select, layout.members.map((one) => one.path), path, name);

  const { text, tone } = healthByHost()(member.host);
  const where = member.host ? `on host ${member.host}, ${text}` : store.hosts.length ? "in the coordinator" : "";
  refill(heading, [member.model, where, layout, hasFailed(member)], () => [
    make(`p.note.${tone === "bad" ? tone : ""}`, [member.model, where].filter(Boolean).join(", ")),
    hasFailed(member) && make("p.callout.bad", "This is the model that failed."),
    make("p.doc", store.describe(member).doc),
  ]);

  const mode = member.resolutions ? store.modeAt(member, time) : [member.selected];
  const [state, sampled, built, cause] = ["state", "fields", "built", "cause"].map((kind) => lastAt(store.list(kind, path), time));
  const hasModes = (member.resolutions ?? member.networks)?.length > 0;
  refill(switches, [path, mode.join("\n"), canSteer(), cause], () => hasModes && switchParts(member, mode, cause));

  const finals = store.summary?.state ?? {},
    showsFinal = !member.resolutions && Object.hasOwn(finals, path) && (time >= store.end || !(sampled || built));
  const final = showsFinal ? finals[path] : null;
  const outputs = JSON.stringify([propertiesAt(path, time), latestOf("event", path, time)]);
  refill(values, [path, state, sampled, built, showsFinal, outputs], () => valueParts(member, { state, sampled, built, final }));
  refill(wires, [path, layout], () => wireParts(member, layout));
}
