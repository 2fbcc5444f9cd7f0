// The hosts and devices: as they are now, or as they were at the end.

const HOST_TONES = { "catching up": "warn", unreachable: "bad", "not joined": "" };

/** A function from a host's name to its health. */
function healthByHost() {
  const hosts = new Map(store.hosts.map((host) => [host.name, host]));
  const waits = new Map((store.status?.waiting_for ?? []).map((wait) => [wait.host, wait.for_s]));
  return (name) => {
    const { state, restarts } = hosts.get(name) ?? {};
    if (state === "dead") return { tone: "bad", text: state };
    if (store.isOver)
      return { tone: restarts ? "warn" : "", text: restarts ? counted(restarts, "restart") : "ended" };
    if (isOutOfTouch()) return { tone: "", text: "out of touch" };
    if (Object.hasOwn(HOST_TONES, state)) return { tone: HOST_TONES[state], text: state };
    if (waits.get(name) >= HELD_AFTER_S)
      return { tone: "warn", text: `busy for ${waits.get(name).toFixed(0)} s` };
    return { tone: "good", text: "healthy" };
  };
}

function deviceRow([name, figures]) {
  const absences = figures.twin_intervals ?? figures.silent_intervals ?? [];
  const isAbsent = !store.isOver && absences.at(-1)?.to >= store.status.time;
  const tone = store.isOver ? "" : isAbsent ? "bad" : "good";
  return [tone, name, ...[figures.frames_in, figures.frames_out, figures.bad, absences.length].map(String)];
}

function drawHealth() {
  const health = healthByHost(),
    source = store.summary ?? store.status ?? {};
  const gravity = ([tone]) => ["bad", "warn", "", "good"].indexOf(tone);
  const hosts = store.hosts.map(({ name, restarts, resends }) => [
    health(name).tone,
    name,
    health(name).text,
    String(restarts),
    String(resends),
  ]);
  const devices = Object.entries(source.devices ?? {}).map(deviceRow),
    lateness = isLive ? latenessFacts(source).slice(0, 2) : [];
  const dotted = (rows) =>
    rows
      .sort((a, b) => gravity(a) - gravity(b))
      .map(([tone, name, ...rest]) => [make("span", make(`i.dot.${tone}`), name), ...rest]);
  refill(find("#health"), [JSON.stringify([hosts, devices, lateness, source.refused])], () =>
    [
      make("div.heading", make("h2", "Hosts")),
      lateness.length > 0 && [facts("dl.facts", lateness), make("h3")],
      hosts.length
        ? table(["Host", "State", "Restarts", "Resends"], dotted(hosts))
        : make("p.note", source.hosts ? "Everything runs in one process." : "Not known."),
      devices.length > 0 && [make("h3"), table(["Device", "In", "Out", "Bad", "Silences"], dotted(devices))],
      Object.keys(source.refused ?? {}).length > 0 && [
        make("h3", "Packets set aside"),
        make("p.note", brief(source.refused)),
      ],
    ].flat(),
  );
}
