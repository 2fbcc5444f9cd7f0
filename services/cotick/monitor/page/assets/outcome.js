// How the run stands or has ended, and what the page leaves out of it.

const asFlag = (override) => `--set ${override.replace(/=!encoded:.*/, "=(given in Python)")}`;

const TONES = {
  running: "good",
  completed: "good",
  paused: "warn",
  interrupted: "warn",
  unfinished: "warn",
  failed: "bad",
};
const MISSES_IN_BANNER = 3;
const THINNED = {
  layout: "the layout",
  scene: "scenes",
  state: "states",
  fields: "fields",
  property: "properties",
  array: "arrays",
  cause: "causes of switches",
  steering: "steering",
  resolution: "switches",
  message: "messages of each type",
  undeliverable: "undeliverable messages",
  event: "events of each port",
};

function facts(description, pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return make(
    description,
    given.map(([name, value]) => make("div", make("dt", name), make("dd", value))),
  );
}

const milliseconds = (figures) =>
  figures && ["p50", "p99", "max"].map((name) => number(figures[name], 3)).join(" / ") + " ms";

function latenessFacts({ real_time: realTime, devices }) {
  const own = !realTime
    ? []
    : [
        ["Lateness p50 / p99 / max", milliseconds(realTime.lateness_ms)],
        ["Overruns", `${realTime.overruns} of ${counted(realTime.steps, "step")}`],
        ["Trend", `${number(realTime.trend_ms_per_min, 3)} ms/min`],
        ["Slipped", duration(realTime.slipped_s)],
        ["Pace", `${number(realTime.pace)}×, ${realTime.on_lag}`],
      ];
  const latencies = Object.entries(devices ?? {}).map(([name, figures]) => [
    `Latency of ${name} p50 / p99 / max`,
    milliseconds(figures.latency_ms),
  ]);
  return [...own, ...latencies];
}

/** The word in the header, and its tone. It is green only if nothing is known to be wrong, or unjudged. */
function stateOf() {
  if (isOutOfTouch()) return ["out of touch", "bad"];
  const { ending, misses } = store;
  const state = ending?.status ?? store.status?.state ?? (store.on_the_bus === false ? "running" : "connecting");
  if (misses.length) return [`${state}, ${misses.length} missed`, "bad"];
  const isUnjudged = state === "completed" && store.about.expectations > store.verdicts.length;
  return isUnjudged ? ["completed, not judged yet", "warn"] : [state, TONES[state] ?? ""];
}

/** A model's failure begins with its path, which may be that of a member's part. */
function hasFailed({ path, networks }) {
  const error = store.ending?.error ?? "";
  return error.startsWith(`${path} failed at `) || (!networks && error.startsWith(`${path}/`));
}

const timeButton = (time) => time !== null && button(moment(time), () => reader.choose({ chosenTime: time }));

/** cotick's own sentences give a time in seconds. The page gives it as the clock does. */
const withMoment = (text) =>
  text?.replace(/(?<=(?: failed|,|what happened) at )(\d[\d.e+-]*) s\b/, (_, seconds) => moment(Number(seconds)));

function endingLine({ status, error, traceback, end_time: time }) {
  const resume = make("code", `cotick resume ${store.settings?.folder ?? "FOLDER"}`);
  const stop = store.logs.get("steering").findLast((one) => one.command === "stop" && one.time <= time);
  if (status === "failed")
    return [
      make("p", make("b", "Failed: "), withMoment(error) ?? "the coordinator's log has the cause."),
      traceback && make("details", make("summary", "Traceback"), make("pre", traceback)),
    ];
  if (status === "interrupted")
    return make("p", make("b", `Stopped at ${moment(time)}`), stop && ` by ${stop.by}`, ". ", resume, " finishes it.");
  const cause = isLive ? "it was killed. " : "it is still going on, or was killed. ";
  return status === "unfinished" && make("p", make("b", "No summary: "), cause, resume, " finishes a killed run.");
}

function bannerLines() {
  const { ending, misses } = store,
    more = misses.length - MISSES_IN_BANNER;
  const missLine = ({ name, time, detail }) =>
    make("p", make("b", "Missed: "), name, " ", timeButton(time), " ", make("span.note", withMoment(detail)));
  return [
    ending && endingLine(ending),
    misses.slice(0, MISSES_IN_BANNER).map(missLine),
    more > 0 && make("p.note", `and ${more} more, under Expectations`),
  ].flat();
}

function verdictParts() {
  const { verdicts, misses } = store,
    total = store.about.expectations ?? verdicts.length;
  const held = verdicts.filter((one) => one.held),
    undecided = verdicts.filter((one) => !one.held && !misses.includes(one));
  const counts = { missed: misses.length, held: held.length, undecided: total - misses.length - held.length };
  const tally = Object.entries(counts).filter(([, count]) => count);
  const rows = (some, tone, verdict) =>
    some.map(({ name, time, detail }) => [make(`span.${tone}`, verdict), name, timeButton(time), withMoment(detail)]);
  return [
    make("div.bar", make("h2", "Expectations"), make("span.note", tally.map(([word, count]) => `${count} ${word}`).join(", "))),
    verdicts.length > 0 &&
      table(
        ["Verdict", "Expectation", "At", "Detail"],
        [...rows(misses, "bad", "✗ missed"), ...rows(undecided, "warn", "undecided"), ...rows(held, "good", "✓ held")],
      ),
  ];
}

function summaryParts({ summary, settings }) {
  const lateness = latenessFacts(summary);
  const { cotick, ...files } = settings.fingerprint;
  const pairs = (object) =>
    Object.entries(object)
      .map((pair) => pair.join(" "))
      .join(", ");
  const fates = Object.entries(summary.messages ?? {}).filter(([, count]) => count),
    [state, tone] = stateOf();
  const fileCount = Object.keys(files).length;
  return [
    facts("dl.facts.large", [
      ["Outcome", make(`span.${tone}`, state)],
      ["Simulated", duration(summary.end_time) + (store.until === null ? "" : ` of ${duration(store.until)}`)],
      ["Wall time", summary.wall_s == null ? null : `${number(summary.wall_s, 3)} s`],
      ["Seed", settings.seed],
      ["Transitions", summary.transitions?.toLocaleString("en")],
      ["Messages", fates.map(([fate, count]) => `${count.toLocaleString("en")} ${fate}`).join(", ")],
    ]),
    lateness.length > 0 && facts("dl.facts", lateness),
    facts("dl.facts", [
      ["Scenario", [settings.scenario, ...settings.overrides.map(asFlag)].join(" ").trim()],
      ["Versions", pairs(store.about.versions ?? { cotick })],
      ["Digest", summary.digest && make("code", summary.digest)],
      ["Code", fileCount ? make("details", make("summary", counted(fileCount, "file")), make("code", pairs(files))) : null],
    ]),
  ];
}

function parentParts({ folder, at, overrides, seed, differences, difference_count: count }) {
  const changes = [...overrides.map(asFlag), seed !== null && `--seed ${seed}`].filter(Boolean).join(" ");
  const row = ([name, theirs, ours]) => {
    const change = Number.isFinite(theirs) && Number.isFinite(ours) ? ours - theirs : null;
    return [name, brief(theirs), brief(ours), change === null ? "" : `${change > 0 ? "+" : ""}${number(change)}`];
  };
  const more = count > differences?.length ? ` ${count - differences.length} more values differ.` : "";
  const note = !differences
    ? "The parent's folder was not found, so nothing is compared."
    : `${count ? "" : "It ends as its parent does. "}In the charts, the parent is dashed where it differs.${more}`;
  return [
    make("div.bar", make("h2", "Against its parent")),
    make("p", `Forked from ${folder} at `, timeButton(at), changes ? [" with ", make("code", changes)] : " with nothing changed"),
    count > 0 && table(["At the end", "Parent", "Branch", "Difference"], differences.map(row)),
    make("p.note", note),
  ];
}

function drawOutcome() {
  const { ending, verdicts, summary, about } = store,
    banner = find("#banner");
  const known = [ending?.status, ending?.traceback, JSON.stringify(verdicts), about, store.logs.get("steering").length];
  refill(banner, known, bannerLines);
  withProperties(banner, { hidden: !banner.childNodes.length, className: stateOf()[1] === "bad" ? "bad" : "warn" });
  find("#verdicts").hidden = !(about.expectations || verdicts.length);
  refill(find("#verdicts"), known, verdictParts);
  find("#parent").hidden = !store.parent;
  refill(find("#parent"), [store.parent], () => store.parent && parentParts(store.parent));
  find("#outcome").hidden = !summary;
  refill(find("#outcome"), [summary?.status, summary?.digest, about], () => summary && summaryParts(store));
}

function drawOmissions() {
  const thinned = Object.entries(store.thinned ?? {}).filter(([kind]) => THINNED[kind]);
  const named = (interval) => (interval < 1e-6 ? "microsecond" : duration(Number(interval.toPrecision(3))));
  const sentences = [
    thinned.length &&
      `Thinned to keep the page small: ${thinned
        .map(([kind, interval]) => `${THINNED[kind]}, to the last in each ${named(interval)}`)
        .join("; ")}. The charts of numbers keep every peak.`,
    store.thinned?.scenery && "Some of the scenery is too large to show.",
    store.has_every_series === false && "There are too many numbers to chart them all; the latest are left out.",
    !store.layoutAt(reader.time).complete &&
      "This model is too large to show whole; these are its outermost members.",
  ].filter(Boolean);
  if (sentences.length) sentences.push("The run's record has everything: see cotick trace.");
  if ((store.settings ?? store.about).record === false)
    sentences.push(
      "This run kept no record (--record none), so it has no history, and the modes shown are those of its start or its end.",
    );
  say(find("#omissions"), sentences.join(" "));
  find("#omissions").hidden = !sentences.length;
}
