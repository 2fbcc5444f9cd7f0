// How the run ended, and what the page leaves out of it.

const asFlag = (override) => `--set ${override.replace(/=!encoded:.*/, "=(given in Python)")}`;

const TONES = {
  running: "good",
  completed: "good",
  paused: "warn",
  interrupted: "warn",
  unfinished: "warn",
  failed: "bad",
};
const THINNED = {
  layout: "the layout",
  scene: "scenes",
  state: "states",
  property: "properties",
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

function showVerdicts(expectations) {
  const broken = expectations.filter(({ held }) => !held);
  const verdict = broken.length
    ? `${broken.length} of ${expectations.length} failed`
    : `all ${expectations.length} held`;
  const when = (time) =>
    time != null &&
    withProperties(make("button", duration(time)), {
      onclick: () => reader.choose({ chosenTime: time }),
    });
  const rows = [...broken, ...expectations.filter(({ held }) => held)].map(({ name, held, time, detail }) => [
    held ? make("span.good", "✓ held") : make("span.bad", "✗ failed"),
    name,
    when(time),
    detail,
  ]);
  find("#verdicts").hidden = false;
  find("#verdicts").append(
    make("div.bar", make("h2", "Expectations"), make(`span.pill.${broken.length ? "bad" : "good"}`, verdict)),
    table(["Verdict", "Expectation", "At", "Detail"], rows),
  );
}

function showOutcome() {
  const { summary, settings } = store,
    lateness = latenessFacts(summary);
  const { cotick, ...files } = settings.fingerprint;
  const versions = store.series("about").at(-1)?.versions ?? { cotick };
  const pairs = (object) =>
    Object.entries(object)
      .map((pair) => pair.join(" "))
      .join(", ");
  const fates = Object.entries(summary.messages ?? {}).filter(([, count]) => count);
  if (summary.expectations?.length) showVerdicts(summary.expectations);
  find("#outcome").hidden = false;
  find("#outcome").append(
    ...make(
      "div",
      facts("dl.facts.large", [
        ["Outcome", make(`span.${TONES[summary.status]}`, summary.status)],
        ["Simulated", duration(summary.end_time)],
        ["Wall time", summary.wall_s == null ? null : `${number(summary.wall_s, 3)} s`],
        ["Seed", settings.seed],
        ["Transitions", summary.transitions?.toLocaleString("en")],
        ["Messages", fates.map(([fate, count]) => `${count.toLocaleString("en")} ${fate}`).join(", ")],
      ]),
      summary.error && make("p.bad", summary.error),
      summary.traceback && make("pre", summary.traceback),
      summary.status === "unfinished" &&
        make("p.warn", "This run has no summary: it is still going on, or was killed."),
      lateness.length > 0 && facts("dl.facts", lateness),
      facts("dl.facts", [
        [
          "Scenario",
          [settings.scenario, ...settings.overrides.map(asFlag)].join(" ").trim(),
        ],
        ["Versions", pairs(versions)],
        ["Digest", summary.digest && make("code", summary.digest)],
        [
          "Code",
          Object.keys(files).length
            ? make(
                "details",
                make("summary", counted(Object.keys(files).length, "file")),
                make("code", pairs(files)),
              )
            : null,
        ],
      ]),
    ).childNodes,
  );
}

function drawOmissions() {
  const thinned = Object.entries(store.thinned ?? {}).filter(([kind]) => THINNED[kind]);
  const named = (interval) => (interval < 1e-6 ? "microsecond" : duration(Number(interval.toPrecision(3))));
  const sentences = [
    thinned.length &&
      `Thinned to keep the page small: ${thinned
        .map(([kind, interval]) => `${THINNED[kind]}, to the last in each ${named(interval)}`)
        .join("; ")}.`,
    store.thinned?.scenery && "Some of the scenery is too large to show.",
    store.skipped?.length &&
      `Some entries came too fast, or too early, to be shown (${store.skipped.join(", ")}).`,
    !store.layoutAt(reader.time).complete &&
      "This model is too large to show whole; these are its outermost members.",
  ].filter(Boolean);
  if (sentences.length) sentences.push("The run's record has everything: see cotick trace.");
  if (store.settings?.record === false)
    sentences.push(
      "This run kept no record (--record none), so it has no history, and the modes shown are those of its start or its end.",
    );
  say(find("#omissions"), sentences.join(" "));
  find("#omissions").hidden = !sentences.length;
}
