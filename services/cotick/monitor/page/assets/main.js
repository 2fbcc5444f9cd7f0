// Starts the page, and draws the panels when anything changes.

const PANELS = [
  ...[drawOutcome, drawOmissions, drawDiagram, drawInspector],
  ...[drawTimeline, drawCharts, drawLog, drawHealth, writeLink],
];
const PANELS_EVERY_MS = 100;

const frame = { asked: false, panelsAreStale: false, panelsDrawnAt: -Infinity, isPressed: false };

function redrawScene() {
  if (!frame.asked) requestAnimationFrame(drawFrame);
  frame.asked = true;
}

function redraw() {
  frame.panelsAreStale = true;
  redrawScene();
}

function drawFrame(now) {
  frame.asked = false;
  const drawings = [drawControls, drawScene];
  // What is rebuilt under a pressed pointer would lose the click.
  if (frame.panelsAreStale && !frame.isPressed && now - frame.panelsDrawnAt >= PANELS_EVERY_MS) {
    Object.assign(frame, { panelsAreStale: false, panelsDrawnAt: now });
    drawings.push(...PANELS);
  }
  for (const draw of drawings) {
    try {
      draw();
    } catch (error) {
      reportError(error); // a model's odd value must not break the other panels
    }
  }
  if (frame.panelsAreStale) redrawScene();
}

// The address holds what the reader has chosen, so that it survives a reload and can be sent to someone.

function readLink() {
  const link = new URLSearchParams(location.hash.slice(1)),
    time = typedTime(link.get("t") ?? "");
  const pinned = link.getAll("chart").map((chart) => chart.split("\n"));
  reader.choose({ chosenTime: time >= 0 ? time : null, chosenPath: link.get("entity"), pinned });
}

function writeLink() {
  const choices = [
    ["t", reader.chosenTime],
    ["entity", reader.chosenPath],
    ...reader.pinned.map((keys) => ["chart", keys.join("\n")]),
  ];
  const link = String(new URLSearchParams(choices.filter(([, value]) => value !== null)));
  const hasAddress = location.protocol !== "about:"; // a report within a notebook has none
  if (hasAddress && !playback.on && link !== location.hash.slice(1))
    history.replaceState(null, "", link ? `#${link}` : location.pathname + location.search);
}

wireControls();
wireScene();
wireTimeline();
wireCharts();
find("main").addEventListener("pointerdown", ({ target }) => (frame.isPressed = !target.matches("canvas, select")));
for (const release of ["pointerup", "pointercancel", "contextmenu", "blur"])
  addEventListener(release, () => (frame.isPressed = false));
addEventListener("input", redraw);
addEventListener("scroll", redraw, { capture: true });
addEventListener("hashchange", readLink);
const sizes = new ResizeObserver(() => {
  document.body.style.setProperty("--header", `${find("header").offsetHeight}px`);
  redraw();
});
for (const part of ["header", "#scene canvas", "#charts"]) sizes.observe(find(part));
if (isLive) followRun();
else store.take(stored);
readLink();
