// The entities in their networks, with their modes, their health and the connections between them.

const FEW_BELOW = 7,
  DENSE_FROM = 25,
  RECENT_MESSAGES = 100,
  RECENT_S = 5;
const board = { tiles: new Map(), buttons: new Map(), wires: [], svg: null };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** From entity to entity, followed through the ports of any networks on the way. */
const wiresOf = remembered((layout) => {
  const networks = new Set(layout.members.filter((member) => member.networks).map(({ path }) => path));
  const onward = new Map();
  for (const connection of layout.connections)
    lookUp(onward, JSON.stringify(connection.from), Array).push(connection);
  function* ends({ to, delay }, passed) {
    if (!networks.has(to[0])) return yield { to, delay };
    for (const next of onward.get(JSON.stringify(to)) ?? []) {
      if (!passed.has(next)) yield* ends({ to: next.to, delay: delay + next.delay }, passed.add(next));
    }
  }
  const starts = layout.connections.filter(({ from }) => !networks.has(from[0]));
  return starts.flatMap((start) => [...ends(start, new Set())].map((end) => ({ from: start.from, ...end })));
});

function buildBoard(layout, filter) {
  const children = new Map();
  for (const member of layout.members.slice(1)) lookUp(children, parentOf(member.path), Array).push(member);
  Object.assign(board, { tiles: new Map(), buttons: new Map() });
  const chooser = (description, member, ...content) => {
    const onclick = () => reader.choose({ chosenPath: member.path });
    board.buttons.set(
      member.path,
      withProperties(make(description, ...content), { onclick, title: member.path }),
    );
    return board.buttons.get(member.path);
  };
  const tile = (member) => {
    const parts = { dot: make("i.dot"), note: make("span.note"), band: make("span.band") };
    const element = chooser(
      "button.member",
      member,
      make("span.name", lastName(member.path)),
      Object.values(parts),
    );
    board.tiles.set(member.path, { member, element, ...parts });
    return element;
  };
  const contents = (path) =>
    (children.get(path) ?? []).flatMap((member) => {
      if (!member.networks) return contains(member.path, filter) ? [tile(member)] : [];
      const inner = contents(member.path);
      return inner.length
        ? [make("div.network", chooser("button", member, lastName(member.path)), make("div.members", inner))]
        : [];
    });
  const members = contents("/"),
    [top] = layout.members;
  const framed =
    top?.networks.length > 1 &&
    make("div.network", chooser("button", top, top.model), make("div.members", members));
  board.svg = svg("svg", { "aria-hidden": true });
  return [
    board.svg,
    board.tiles.size
      ? framed || make("div.members", members)
      : make("p.note", filter ? "No entity has such a name." : "No entities yet."),
  ];
}

/** A curve between the facing edges of two boxes. It keeps to its own side, so that a pair does not overlap. */
function curve(from, to, isDense) {
  const dx = to.x - from.x,
    dy = to.y - from.y,
    side = isDense ? 0 : 9;
  if (Math.abs(dy) > (from.height + to.height) / 2) {
    const way = Math.sign(dy),
      x1 = from.x - way * side,
      x2 = to.x - way * side;
    const y1 = from.y + (way * from.height) / 2,
      y2 = to.y - (way * to.height) / 2,
      bend = way * Math.max(6, Math.abs(y2 - y1) * 0.7);
    return `M${x1} ${y1}C${x1} ${y1 + bend} ${x2} ${y2 - bend} ${x2} ${y2}`;
  }
  const way = Math.sign(dx) || 1;
  if (dx && Math.abs(dx) < 1.9 * from.width) {
    return `M${from.x + (way * from.width) / 2} ${from.y - way * side}L${to.x - (way * to.width) / 2} ${to.y - way * side}`;
  }
  const y = from.y - (way * from.height) / 2,
    apex = y - way * (isDense ? 6 : 26),
    apart = way * (dx ? 12 : -16);
  return `M${from.x + apart} ${y}C${from.x + apart} ${apex} ${to.x - apart} ${apex} ${to.x - apart} ${y}`;
}

/** The pairs of entities between which messages have just passed. */
function conversations() {
  const messages = store.logs.get("message"),
    count = countUpTo(messages, reader.time);
  const owner = (path) => (board.tiles.has(path) || path === "/" ? path : owner(parentOf(path)));
  const recent = messages
    .slice(Math.max(0, count - RECENT_MESSAGES), count)
    .filter(({ time }) => time > reader.time - RECENT_S);
  return recent
    .map(({ sender, receiver }) => [owner(sender), owner(receiver)])
    .filter(([from, to]) => from !== to);
}

function drawWires(layout, chosen, isDense) {
  const unique = (pairs) => [...new Set(pairs.map((pair) => JSON.stringify(pair)))].sort();
  const talks = unique(conversations());
  refill(board.svg, [chosen, talks.join(), find(".board").clientWidth, find(".board").clientHeight], () => {
    const origin = find(".board").getBoundingClientRect(),
      boxes = new Map();
    for (const [path, { element }] of board.tiles) {
      const { x, y, width, height } = element.getBoundingClientRect();
      boxes.set(path, { x: x - origin.x + width / 2, y: y - origin.y + height / 2, width, height });
    }
    const wired = unique(wiresOf(layout).map(({ from, to }) => [from[0], to[0]]));
    const lines = (pairs, style) =>
      pairs
        .map((pair) => JSON.parse(pair))
        .filter((ends) => ends.every((end) => boxes.has(end)))
        .map((ends) => {
          const isChosen = ends.includes(chosen),
            d = curve(boxes.get(ends[0]), boxes.get(ends[1]), isDense);
          return svg("path", {
            d,
            class: style + (isChosen && isDense ? " chosen" : ""),
            "marker-end": isDense ? "" : "url(#head)",
          });
        });
    const ports = new Map();
    for (const { from, to } of board.tiles.size < FEW_BELOW && board.buttons.size === board.tiles.size
      ? wiresOf(layout)
      : []) {
      const [start, end] = [boxes.get(from[0]), boxes.get(to[0])];
      if (
        !start ||
        !end ||
        start === end ||
        Math.abs(end.y - start.y) > 1 ||
        Math.abs(end.x - start.x) >= 1.9 * start.width
      )
        continue;
      const at = { x: (start.x + end.x) / 2, y: start.y + (end.x > start.x ? -14 : 22), class: "port" };
      const others = ports.has(`${at.x} ${at.y}`) ? ", …" : "";
      ports.set(
        `${at.x} ${at.y}`,
        svg("text", at, (from[1].length > 12 ? `${from[1].slice(0, 11)}…` : from[1]) + others),
      );
    }
    const head = {
      id: "head",
      viewBox: "0 0 10 10",
      refX: 10,
      refY: 5,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    };
    return [
      svg("marker", head, svg("path", { d: "M0 0L10 5L0 10z", fill: "context-stroke" })),
      ...lines(wired, "wire"),
      ...lines(talks, "wire talk"),
      ...ports.values(),
    ];
  });
  return talks.length > 0;
}

function drawDiagram() {
  const layout = store.layoutAt(reader.time),
    filter = find("#diagram input").value,
    chosen = reader.member?.path;
  refill(find(".board"), [layout, filter], () => buildBoard(layout, filter));
  const isDense = board.tiles.size >= DENSE_FROM,
    health = healthByHost();
  find(".board").classList.toggle("dense", isDense);
  find(".board").classList.toggle("few", board.tiles.size < FEW_BELOW);
  find(".board").classList.toggle("nested", board.buttons.size > board.tiles.size);
  for (const [path, chooser] of board.buttons) chooser.ariaPressed = path === chosen;
  for (const { member, dot, note, band } of board.tiles.values()) {
    const mode = member.resolutions ? store.modeAt(member, reader.time) : [];
    const stripes = mode.map(
      (name, index) =>
        `${store.colourOf(name)} ${(100 * index) / mode.length}% ${(100 * (index + 1)) / mode.length}%`,
    );
    say(note, modeName(mode) || member.model);
    band.style.background = mode.length ? `linear-gradient(to right, ${stripes.join()})` : GRID;
    dot.className = `dot ${hasFailed(member) ? "bad" : health(member.host).tone}`;
  }
  const hasTalk = drawWires(layout, chosen, isDense),
    total = layout.members.filter(({ networks }) => !networks).length;
  const shown = filter ? `${board.tiles.size} of ${total}` : counted(total, "entity", "entities");
  say(
    find("#diagram .heading .note"),
    `${shown}, ${counted(wiresOf(layout).length, "connection")}${hasTalk ? "; dashed: recent messages" : ""}`,
  );
}
