// The models' own picture: which part of it is shown, and what it follows.

const FOLLOWED_COLOUR = "#e0189b",
  FOLLOWED_PIXELS = 18,
  POINTER_REACH = 12,
  MOST_TAGS = 64,
  MOST_SUGGESTIONS = 2000;

// `centre` is in the scene's own unit; null is the middle of the whole.
const camera = { network: null, zoom: 1, centre: null, followed: "", mustZoom: false, bounds: new Map() };
const shown = { scale: 1, centre: [0, 0], places: new Map(), movers: new Map(), outlines: [] }; // as last drawn
const glide = { from: 0, to: 0, beganAt: 0, lastsMs: 1 };

/** Animates towards a live frame, over the time between the last two frames. */
function sceneTime(paths) {
  if (!isLive || reader.chosenTime !== null || matchMedia("(prefers-reduced-motion)").matches)
    return reader.time;
  const now = performance.now(),
    latest = Math.max(0, ...paths.map((path) => store.list("scene", path).at(-1)?.time ?? 0));
  if (latest !== glide.to) {
    const lastsMs = store.status?.state === "running" ? Math.min(1000, now - glide.beganAt) : 150;
    Object.assign(glide, {
      from: latest - glide.to > LONGEST_GLIDE_S ? latest : glide.to,
      to: latest,
      beganAt: now,
      lastsMs,
    });
  }
  const share = Math.min(1, (now - glide.beganAt) / glide.lastsMs);
  if (share < 1) redrawScene();
  return share < 1 ? glide.from + share * (glide.to - glide.from) : reader.time;
}

/** [left, bottom, right, top]: the focus, or else all that has been drawn so far, so that the view is steady. */
function boundsOf(entries) {
  const known = lookUp(camera.bounds, camera.network, () => ({
    seen: new WeakSet(),
    box: [Infinity, Infinity, -Infinity, -Infinity],
  }));
  const grow = (box, [x, y], reach = 0) =>
    Number.isFinite(x + y + reach)
      ? [
          Math.min(box[0], x - reach),
          Math.min(box[1], y - reach),
          Math.max(box[2], x + reach),
          Math.max(box[3], y + reach),
        ]
      : box;
  for (const entry of entries.filter((entry) => !known.seen.has(entry))) {
    known.seen.add(entry);
    for (const [kind, first, second] of entry.shapes) {
      if (kind === "focus")
        known.focus = [first, second].reduce(
          (box, corner) => grow(box, corner),
          known.focus ?? [...first, ...first],
        );
      else if (["line", "area", "outline"].includes(kind))
        known.box = first.reduce((box, point) => grow(box, point), known.box);
      else if (hasCentre([kind])) known.box = grow(known.box, first, kind === "label" ? 0 : second);
    }
  }
  return known.focus ?? (known.box.every(Number.isFinite) ? known.box : [0, 0, 1, 1]);
}

/** The paths of the models that draw, by the network whose picture they share. */
function pictures() {
  const byNetwork = new Map();
  for (const { path, networks } of store.layoutAt(reader.time).members) {
    if (store.sources("scene").has(path) || store.list("scenery", path).at(-1)?.shapes.length) {
      lookUp(byNetwork, networks ? path : parentOf(path), Array).push(path);
    }
  }
  return byNetwork;
}

/** A wide picture goes above the charts, and any other beside them. Without one, the entities take its place. */
function arrange(aspect) {
  const dashboard = find("#dashboard"),
    home = aspect ? find("#details") : dashboard;
  if (find("#diagram").parentNode !== home) home.prepend(find("#diagram"));
  find("#scene").hidden = !aspect;
  const isWide = aspect > (dashboard.className === "wide" ? 1.7 : 2.3);
  dashboard.className = !aspect ? "plain" : isWide ? "wide" : "tall";
}

function aim(width, height, [left, bottom, right, top], followed) {
  const whole = Math.min((width - 16) / (right - left || 1), (height - 16) / (top - bottom || 1));
  if (followed) {
    const size = followed[0] === "box" ? followed[2] : 2 * followed[2];
    if (camera.mustZoom && size > 0) camera.zoom = Math.max(camera.zoom, FOLLOWED_PIXELS / (size * whole));
    Object.assign(camera, { centre: followed[1], mustZoom: false });
  }
  const scale = camera.zoom * whole,
    centre = camera.centre ?? [(left + right) / 2, (bottom + top) / 2];
  Object.assign(shown, { scale, centre });
  return { scale, place: ([x, y]) => [width / 2 + (x - centre[0]) * scale, height / 2 - (y - centre[1]) * scale] };
}

/** Paints the scenery and then the moving parts. Returns the legend's colours by their meaning. */
function paintShapes(pen, lens, still, moving) {
  const ofKind = (layer, kind) => layer.flatMap(([, shapes]) => shapes.filter((shape) => shape[0] === kind));
  const tints = new Map(ofKind(moving, "tint").map(([, name, colour]) => [name, colour]));
  shown.places = new Map();
  for (const layer of [still, moving]) {
    for (const [path, shapes] of layer) {
      for (const shape of shapes) {
        const [kind, ...fields] = shape,
          name = nameOf(shape);
        PAINTERS[kind]?.(pen, lens, layer === still ? tints.get(name) : null, ...fields);
        const centre = name && kind !== "label" && (hasCentre(shape) ? shape[1] : shape[1][shape[1].length >> 1]);
        if (centre) shown.places.set(name === "." ? path : path === "/" ? name : `${path}/${name}`, lens.place(centre));
      }
    }
  }
  return new Map(ofKind([...still, ...moving], "legend").map(([, colour, text]) => [String(text), colour]));
}

function outlinesOf(layers, time) {
  const members = new Map(store.layoutAt(reader.time).members.map((member) => [member.path, member]));
  return layers.flatMap(([path, shapes]) =>
    shapes
      .filter(([kind, points]) => kind === "outline" && points.length)
      .map(([, points]) => {
        const member = members.get(path),
          mode = member.resolutions ? store.modeAt(member, time) : [];
        return { member, points, mode, colour: mode.length ? store.colourOf(mode.at(-1)) : FAINT };
      }),
  );
}

function drawScene() {
  const byNetwork = pictures(),
    select = find("#scene select");
  if (!byNetwork.size) return arrange(0);
  if (!byNetwork.has(camera.network)) camera.network = [...byNetwork.keys()][0];
  select.hidden = byNetwork.size < 2;
  offer(select, [...byNetwork.keys()], camera.network, String);

  const paths = byNetwork.get(camera.network),
    time = sceneTime(paths);
  const bounds = boundsOf(paths.flatMap((path) => [...store.list("scenery", path), ...store.list("scene", path)]));
  arrange((bounds[2] - bounds[0] || 1) / (bounds[3] - bounds[1] || 1));
  const sceneryOf = (path) => lastAt(store.list("scenery", path), time) ?? store.list("scenery", path)[0];
  const still = paths.map((path) => [path, sceneryOf(path)?.shapes ?? []]),
    moving = paths.map((path) => [path, shapesAt(store.list("scene", path), time)]);
  // A vehicle keeps its name as it passes from one entity to the next.
  shown.movers = new Map(
    moving.flatMap(([path, shapes]) =>
      shapes
        .filter((shape) => ["box", "circle"].includes(shape[0]) && nameOf(shape))
        .map((shape) => [nameOf(shape) === "." ? path : String(nameOf(shape)), shape]),
    ),
  );

  const [pen, width, height] = blank(find("#scene canvas")),
    followed = shown.movers.get(camera.followed);
  const lens = Object.assign(shown, aim(width, height, bounds, followed)),
    chosen = reader.member;
  pen.lineJoin = "round";
  shown.outlines = outlinesOf([...still, ...moving], reader.time);
  for (const { member, points, colour } of shown.outlines) paintOutline(pen, lens.place, points, colour, member === chosen);
  const legend = paintShapes(pen, lens, still, moving);
  camera.hasMessages = drawMessages(pen, shown.places, time) || camera.hasMessages;
  for (const { member, points, mode, colour } of shown.outlines.length <= MOST_TAGS ? shown.outlines : []) {
    const middle = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    paintTag(pen, lens.place(middle), [lastName(member.path), modeName(mode)].filter(Boolean).join(" · "), colour);
  }
  if (followed) {
    withProperties(pen, { strokeStyle: FOLLOWED_COLOUR, lineWidth: 2 }).beginPath();
    pen.arc(...lens.place(followed[1]), FOLLOWED_PIXELS, 0, 2 * Math.PI);
    pen.stroke();
  }
  drawSceneWords(legend, paths, time);
}

function drawSceneWords(legend, paths, time) {
  const modes = new Set(shown.outlines.flatMap(({ member }) => member.resolutions ?? []));
  const rings = [...modes].map((name) => [`runs as ${name}`, store.colourOf(name)]);
  if (camera.followed) rings.push([`following ${camera.followed}`, FOLLOWED_COLOUR]);
  if (camera.hasMessages) legend.set("message", MESSAGE_COLOUR);
  refill(find("#scene .legend"), [[...legend, ...rings].join()], () => [
    ...[...legend].map(([text, colour]) => make("span", swatch(colour), text)),
    ...rings.map(([text, colour]) => make("span", swatch(colour, "ring"), text)),
  ]);
  const drawnAt = Math.max(...paths.map((path) => lastAt(store.list("scene", path), time)?.time ?? -1));
  const notes = [
    drawnAt >= 0 && time - drawnAt > LONGEST_GLIDE_S && `as of ${moment(drawnAt)}`,
    camera.followed && !shown.movers.has(camera.followed) && `${camera.followed} is not drawn at this time`,
  ];
  say(find("#scene .note"), notes.filter(Boolean).join("; "));
}

function follow(name) {
  find("#scene input").value = name;
  redrawScene(Object.assign(camera, { followed: name, mustZoom: true }));
}

/** The name that is under the pointer, from pairs of a name and a point on the canvas. */
function nameNear(named, x, y) {
  const distances = [...named].map(([name, point]) => [Math.hypot(point[0] - x, point[1] - y), name]);
  return distances.reduce((nearest, one) => (one[0] <= nearest[0] ? one : nearest), [POINTER_REACH, ""])[1];
}

function pick(x, y) {
  const mover = nameNear([...shown.movers].map(([name, shape]) => [name, shown.place(shape[1])]), x, y);
  const outline = shown.outlines.find(({ points }) => isInside([x, y], points.map(shown.place)));
  if (mover) follow(mover);
  else if (outline) reader.choose({ chosenPath: outline.member.path });
}

function wireScene() {
  const canvas = find("#scene canvas");
  const pan = (x, y) => (camera.centre = [shown.centre[0] + x / shown.scale, shown.centre[1] - y / shown.scale]);
  const zoom = (factor, x = 0, y = 0) => {
    shown.centre = pan(x - x / factor, y - y / factor);
    shown.scale *= factor;
    redrawScene((camera.zoom *= factor));
  };
  const fit = () => {
    follow("");
    Object.assign(camera, { zoom: 1, centre: null });
  };
  find("#closer").onclick = () => zoom(1.5);
  find("#further").onclick = () => zoom(1 / 1.5);
  find("#fit").onclick = fit;
  find("#scene select").onchange = ({ target }) => fit((camera.network = target.value));
  withProperties(find("#scene input"), {
    oninput: ({ target }) => redrawScene(Object.assign(camera, { followed: target.value.trim(), mustZoom: true })),
    onfocus: () =>
      find("#movers").replaceChildren(...[...shown.movers.keys()].slice(0, MOST_SUGGESTIONS).map((name) => new Option(name))),
  });
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
  };
  let dragged = 0;
  canvas.onpointerdown = () => (dragged = 0);
  canvas.onpointermove = ({ buttons, movementX, movementY }) => {
    if (!buttons || (dragged += Math.hypot(movementX, movementY)) < 4) return;
    follow("");
    shown.centre = pan(-movementX, -movementY);
  };
  canvas.onclick = ({ offsetX, offsetY }) => dragged < 4 && pick(offsetX, offsetY);
  explain(canvas, (x, y) => nameNear(shown.places, x, y));
}
