// What the panels share. Whatever comes from a run enters the page as a text node, never as markup.

const find = (selector) => document.querySelector(selector);

/** An element, from "tag.class.class" and its children. Those that are null or false are left out. */
function make(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const withProperties = Object.assign;

/** Rebuilds an element's content only when what it is made of has changed, so that text stays selected. */
function refill(element, ingredients, build) {
  const last = element.ingredients;
  if (last?.length === ingredients.length && ingredients.every((one, index) => one === last[index])) return;
  element.ingredients = ingredients;
  element.replaceChildren(...make("div", build()).childNodes);
}

function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function table(headings, rows) {
  const cell = (content) =>
    withProperties(make("td", content), typeof content === "string" && { title: content });
  return make(
    "table",
    make(
      "thead",
      make(
        "tr",
        headings.map((heading) => make("th", heading)),
      ),
    ),
    make(
      "tbody",
      rows.map((row) => make("tr", row.map(cell))),
    ),
  );
}

function swatch(colour, style = "full") {
  const element = make(`span.swatch.${style}`);
  element.style.color = colour;
  return element;
}

function button(content, onclick, properties = {}) {
  return withProperties(make("button", content), { onclick }, properties);
}

/** Leaves the choice alone unless the options or the run's own value have changed. */
function offer(select, values, chosen, name) {
  refill(select, [values.join(), chosen], () =>
    values.map((value) => new Option(name(value), value, false, value === chosen)),
  );
}

function lookUp(map, key, fresh) {
  if (!map.has(key)) map.set(key, fresh());
  return map.get(key);
}

/** Memoises a function of one object. */
function remembered(work) {
  const results = new WeakMap();
  return (object) => lookUp(results, object, () => work(object));
}

/** Shows, beside the pointer, what `describe` says of a point of an element. */
function explain(element, describe) {
  const tip = find("#tip");
  element.addEventListener("pointerleave", () => tip.togglePopover(false));
  element.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) || "";
    tip.togglePopover(Boolean(tip.textContent));
    const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 10 : 16)}px`;
  });
}
