// All that is known of the run, and what the reader has chosen to look at.

const PALETTE = ["#3b7dd8", "#ef9b36", "#3aa876", "#a467c9", "#dd5f6d", "#2fb0c0", "#a8863d", "#7d8ba0"];
const NO_LAYOUT = { time: 0, members: [], connections: [], complete: true };

/** How many of a list's entries, or of a list of times, are at or before a time. */
function countUpTo(entries, time) {
  let low = 0,
    high = entries.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries[middle].time ?? entries[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const lastAt = (entries, time) => entries[countUpTo(entries, time) - 1];
const keyOf = (kind, source, name) => JSON.stringify([kind, source, name]);

class Store {
  logs = new Map(["message", "undeliverable", "event", "steering"].map((kind) => [kind, []]));
  plottable = new Map(); // by key: a number with its `times` and `values`, or an array with its `entries`
  revision = 0; // rises when the plottable series change, or one begins to vary
  facts = {};
  behind = null;
  #entries = [];
  #lists = new Map(); // by kind, then source
  #properties = new Map(); // by source, then name
  #colours = new Map();
  #latest = 0;

  take({ entries = [], series = [], ...facts }) {
    Object.assign(this, Object.assign(this.facts, facts));
    series.forEach((news) => this.#extend(news));
    for (const entry of entries) {
      this.#entries.push(entry);
      this.#listFor(entry).push(entry);
      this.#latest = Math.max(this.#latest, entry.time);
      if (entry.kind === "layout") {
        for (const member of entry.members) member.resolutions?.forEach((name) => this.colourOf(name));
      }
    }
  }

  /** The store's content, in the form that `take` accepts. */
  toJSON() {
    const series = [...this.plottable.values()].filter(({ times }) => times);
    return { ...this.facts, series, entries: this.#entries };
  }

  #plottable(kind, source, name, lists) {
    const key = keyOf(kind, source, name);
    return lookUp(this.plottable, key, () => (this.revision++, { key, kind, source, name, ...lists }));
  }

  #extend({ kind, source, name, interval, times, values }) {
    const series = this.#plottable(kind, source, name, { times: [], values: [], varies: false });
    times.forEach((time, index) => {
      series.times.push(time);
      series.values.push(values[index]);
    });
    series.interval = interval;
    const differs = (value) => value !== null && value !== series.values[0];
    if (!series.varies && (kind === "event" || values.some(differs))) {
      series.varies = true;
      this.revision++;
    }
  }

  #listFor({ kind, source, name }) {
    if (kind === "property") return lookUp(this.propertiesOf(source), String(name), Array);
    if (kind === "array") return this.#plottable(kind, source, name, { entries: [], varies: true }).entries;
    return this.logs.get(kind) ?? lookUp(this.sources(kind), source, Array);
  }

  propertiesOf(source) {
    return lookUp(this.#properties, source, () => new Map());
  }

  sources(kind) {
    return lookUp(this.#lists, kind, () => new Map());
  }

  list(kind, source = "/") {
    return this.sources(kind).get(source) ?? [];
  }

  layoutAt(time) {
    const layouts = this.list("layout");
    return lastAt(layouts, time) ?? layouts[0] ?? NO_LAYOUT;
  }

  /** The descriptions of a member's class. */
  describe(member) {
    const models = this.layoutAt(reader.time).models ?? {};
    return member && Object.hasOwn(models, member.model) ? models[member.model] : {};
  }

  /** Switches are exact but may have been thinned, so a later state record overrides them. */
  modeAt(member, time) {
    const switches = this.list("resolution", member.path);
    const switched = lastAt(switches, time),
      state = lastAt(this.list("state", member.path), time);
    if (state && (!switched || state.time > switched.time)) return state.mode;
    return switched?.new ?? switches[0]?.old ?? member.mode;
  }

  colourOf(resolution) {
    return lookUp(this.#colours, resolution, () => PALETTE[this.#colours.size % PALETTE.length]);
  }

  get about() {
    return this.list("about").at(-1) ?? {};
  }

  /** The time up to which the page has everything. */
  get end() {
    return this.behind ?? Math.max(this.#latest, this.ending?.end_time ?? this.status?.time ?? 0);
  }

  get until() {
    return this.settings?.until ?? this.status?.until ?? null;
  }

  /** The summary, or what the last status has of it; null while the run goes on. */
  get ending() {
    const { state, time, error, expectations } = this.status ?? {};
    const isOver = state && !["joining", "running", "paused"].includes(state);
    return this.summary ?? (isOver ? { status: state, end_time: time, error, expectations } : null);
  }

  get isOver() {
    return this.ending !== null;
  }

  get verdicts() {
    return this.summary?.expectations ?? this.status?.expectations ?? [];
  }

  /** In a run that did not complete, an expectation with no time is undecided. */
  get misses() {
    return this.verdicts.filter(({ held, time }) => !held && (time !== null || this.ending?.status === "completed"));
  }

  get hosts() {
    return this.summary?.hosts ?? this.status?.hosts ?? [];
  }
}

const stored = JSON.parse(find("#stored").textContent);
const isLive = stored === null;
let store = new Store();

const reader = {
  chosenTime: null, // null: the latest
  chosenPath: null,
  zoom: null, // [from, to]; null: the whole run
  pinned: [], // charts, each a list of keys
  get time() {
    return Math.min(this.chosenTime ?? Infinity, store.end);
  },
  get span() {
    return this.zoom ?? [0, store.end || 1];
  },
  /** The member that was chosen, or else one that has failed, or the first with resolutions, or any. */
  get member() {
    const { members } = store.layoutAt(this.time);
    return (
      members.find(({ path }) => path === this.chosenPath) ??
      (store.ending?.error ? members.findLast(hasFailed) : null) ??
      members.find(({ resolutions }) => resolutions) ??
      members.find(({ networks }) => !networks) ??
      members[0]
    );
  },
  choose(choices) {
    Object.assign(this, choices);
    redraw();
  },
};
