// The view is a function of the address: #method=0&phase=AFTER_PARSING&node=12.
// Names from the program reach the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const methods = JSON.parse(byId("data").textContent);
const LINE_HEIGHT = 14;
let shown = null;
let zoomWasChosen = false;

const maker = (namespace) => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
};
const html = maker("http://www.w3.org/1999/xhtml");
const svg = maker("http://www.w3.org/2000/svg");

for (const method of methods) {
  method.phases.forEach((phase, index) => {
    phase.before = method.phases[index - 1];
    phase.after = method.phases[index + 1];
    phase.byId = new Map(phase.nodes.map((node) => [node.id, node]));
    for (const node of phase.nodes) node.properties = Object.fromEntries(node.properties);
    for (const state of ["new", "changed"]) {
      for (const id of phase.changes?.[state] ?? []) phase.byId.get(id).state = state;
    }
  });
}

function place() {
  const query = new URLSearchParams(location.hash.slice(1));
  const index = methods[Number(query.get("method"))] ? Number(query.get("method")) : 0;
  const method = methods[index];
  const phase = method.phases.find(({ name }) => name === query.get("phase")) ?? method.phases[0];
  return { index, method, phase, id: query.has("node") ? Number(query.get("node")) : null };
}

function link(changes) {
  const { index, phase, id } = { ...place(), ...changes };
  return `#method=${index}&phase=${phase.name}` + (id === null ? "" : `&node=${id}`);
}

const classes = (node) => `${node.properties.category} ${node.state ?? ""}`;
const label = (node) => `${node.id} ${node.properties.name}`;

function chip(node, style = classes(node)) {
  return html("a", { class: `chip ${style}`, href: link({ id: node.id }) }, label(node));
}

function phaseEntry(phase, current) {
  const counts = [["new", "+"], ["changed", "~"], ["deleted", "−"]]
    .filter(([state]) => phase.changes?.[state].length)
    .map(([state, sign]) => html("span", { class: state, title: state }, sign + phase.changes[state].length));
  const attributes = { href: link({ phase }), class: phase.changes && !counts.length ? "idle" : "" };
  if (phase === current) attributes["aria-current"] = "true";
  return html("a", attributes, html("span", {}, phase.title), ...counts);
}

function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map(([x, y], index) => {
    const [nextX, nextY] = rest[index + 1];
    return `Q${x},${y} ${(x + nextX) / 2},${(y + nextY) / 2}`;
  });
  return `M${first} ${bends.join(" ")} L${rest.at(-1)}`;
}

function picture(phase, { boxes, edges }) {
  const corners = boxes.map(({ bounds: [x, y, w, h] }) => [x + w / 2, y + h / 2]);
  const points = corners.concat(edges.flatMap((edge) => edge.points));
  const [width, height] = [0, 1].map((axis) => points.reduce((most, p) => Math.max(most, p[axis]), 0) + 12);
  const arrow = svg("marker",
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 8, refX: 7, refY: 4, orient: "auto" },
    svg("path", { d: "M0,0 L7,4 L0,8 Z" }));
  const lines = edges.map(({ from, to, points }) => svg("path", {
    d: curve(points), class: phase.byId.get(from).properties.category,
    "marker-end": "url(#arrow)", "data-ids": `${from} ${to}`,
  }));
  const nodes = boxes.map(({ id, caption, is_copy, bounds: [x, y, width, height] }) =>
    svg("a", { href: link({ id }), class: classes(phase.byId.get(id)) + (is_copy ? " copy" : ""), "data-ids": id },
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 4 }),
      ...caption.map((line, row) =>
        svg("text", { x, y: y + (row - (caption.length - 1) / 2) * LINE_HEIGHT }, line))));
  return svg("svg", { viewBox: `0 0 ${width} ${height}` }, arrow, ...lines, ...nodes);
}

function nodeDetails(phase, node) {
  const old = node.state === "changed" ? phase.before.byId.get(node.id) : node;
  const row = (name, value, was) =>
    html("tr", {}, html("th", {}, name), html("td", {}, value, ...(was ? [html("del", {}, was)] : [])));
  const properties = Object.entries(node.properties).map(([name, value]) =>
    row(name, value, old.properties[name] !== value && old.properties[name]));
  const slots = Array.from({ length: Math.max(node.inputs.length, old.inputs.length) }, (_, slot) => {
    const [now, was] = [node.inputs[slot] ?? null, old.inputs[slot] ?? null];
    const input = now === null ? "none" : chip(phase.byId.get(now));
    return row(`input ${slot}`, input, was !== now && was !== null && label(phase.before.byId.get(was)));
  });
  const users = phase.nodes.filter((user) => user.inputs.includes(node.id)).map((user) => chip(user));
  return [html("table", {}, ...properties, ...slots, row("users", html("div", {}, ...users)))];
}

function details(phase, id) {
  const deleted = phase.changes?.deleted ?? [];
  const owner = deleted.includes(id) ? phase.before : phase;
  const node = owner.byId.get(id);
  const parts = node
    ? [html("h2", {}, `${label(node)} ${owner === phase ? (node.state ? `(${node.state})` : "") : "(deleted)"}`),
       ...nodeDetails(owner, node)]
    : [html("p", {}, "Click a node for its properties. The ← and → keys step through the phases.")];
  if (deleted.length) {
    const gone = deleted.map((id) => phase.before.byId.get(id));
    parts.push(html("h2", {}, "Deleted by this phase"),
      ...gone.map((node) => chip(node, `${node.properties.category} deleted`)));
  }
  return parts;
}

function zoom() {
  const drawn = document.querySelector("svg");
  byId("zoom").disabled = !drawn;
  if (drawn && !zoomWasChosen) {
    const fitting = Math.floor(98 * byId("view").clientWidth / drawn.viewBox.baseVal.width);
    byId("zoom").value = Math.max(65, Math.min(100, fitting));
  }
  drawn?.setAttribute("width", drawn.viewBox.baseVal.width * byId("zoom").value / 100);
}

function show() {
  const { index, method, phase, id } = place();
  byId("method").value = index;
  byId("phases").replaceChildren(...method.phases.map((each) => phaseEntry(each, phase)));
  byId("details").replaceChildren(...details(phase, id));
  if (shown !== phase) {
    byId("view").replaceChildren(phase.text === null
      ? picture(phase, method.drawings[phase.drawing])
      : html("pre", {}, phase.text));
    shown = phase;
    zoom();
  }
  for (const element of document.querySelectorAll("[data-ids]")) {
    element.classList.toggle("selected", element.dataset.ids.split(" ").includes(String(id)));
  }
  // A copy leads to its original. A hub has several places, and any one in sight will do.
  const view = byId("view").getBoundingClientRect();
  const places = [...document.querySelectorAll("a.selected:not(.copy)")];
  const inSight = (box) => box.top >= view.top && box.bottom <= view.bottom && box.left >= view.left && box.right <= view.right;
  if (!places.some((each) => inSight(each.getBoundingClientRect()))) {
    places[0]?.scrollIntoView({ block: "center", inline: "center" });
  }
}

if (methods.length) {
  byId("method").append(...methods.map(({ signature }, value) => html("option", { value }, signature)));
  byId("method").onchange = ({ target }) => { location.hash = link({ index: target.value, id: null }); };
  byId("zoom").oninput = () => { zoomWasChosen = true; zoom(); };
  onhashchange = show;
  onkeydown = (event) => {
    const phase = { ArrowLeft: place().phase.before, ArrowRight: place().phase.after }[event.key];
    if (phase && !event.altKey && !event.target.matches("input, select")) {
      event.preventDefault();
      location.hash = link({ phase });
    }
  };
  show();
} else {
  byId("view").append(html("p", {}, "No method was compiled."));
}
