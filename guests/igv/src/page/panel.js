// The phase list, and the side panel's matches, details and changes.

const SOURCE_CONTEXT = 2;
const CHANGES = [["new", "+", "New"], ["changed", "~", "Changed"], ["deleted", "−", "Deleted"]];

function chip(place, node, style = classes(place.phase, node)) {
  return html("a", { class: `chip ${style}`, href: link({ ...place, id: node.id }) }, label(node));
}

function phaseEntry(phase) {
  const counts = CHANGES.filter(([state]) => phase.changes?.[state].length)
    .map(([state, sign]) => html("span", { class: state, title: state }, sign + phase.changes[state].length));
  const isIdle = phase.changes && !counts.length && phase.blocks.length === phase.before.blocks.length;
  return html("a", { class: isIdle ? "idle" : "" }, html("span", {}, phase.title), counts);
}

function matchList(place, matches) {
  const heading = { 0: "No node matches", 1: "1 match" }[matches.length] ?? `${matches.length} matches`;
  return [html("h2", { role: "status" }, heading), html("div", { class: "chips" }, matches.map((node) => chip(place, node)))];
}

function changeLists(place) {
  const { phase } = place;
  return CHANGES.filter(([state]) => phase.changes?.[state].length).map(([state, , title]) => [
    html("h2", {}, `${title} in this phase: ${phase.changes[state].length}`),
    html("div", { class: "chips" }, phase.changes[state].map((id) => {
      const node = (state === "deleted" ? phase.before : phase).byId.get(id);
      return chip(place, node, `${node.properties.category} ${state}`);
    })),
  ]);
}

function details(selection) {
  const { method, phase, id } = selection;
  if (id === null) {
    return html("p", {}, "Click a node for its properties. ← and → step through the phases, n and p through what one changed, and / finds a node.");
  }
  const place = { ...selection, phase: homeOf(selection) };
  const node = place.phase.byId.get(id);
  const absence = method.phases.indexOf(place.phase) < method.phases.indexOf(phase) ? "deleted" : "not made yet";
  const state = place.phase === phase ? phase.states.get(id) : absence;
  return [
    html("h2", {}, label(node), state ? ` (${state})` : ""),
    place.phase === phase ? [] : html("p", {}, "As it is in ", html("a", { href: link(place) }, place.phase.title)),
    sourceExcerpt(node),
    phase.is_ideal ? machineNodes(place) : [idealNode(place, node), instructions(place, [node])],
    html("h3", {}, "Properties"),
    propertyTable(place, node),
  ];
}

function sourceExcerpt(node) {
  if (!node.properties.line) return [];
  const line = Number(node.properties.line);
  const first = Math.max(1, line - SOURCE_CONTEXT);
  const lines = sourceLines.slice(first - 1, line + SOURCE_CONTEXT);
  const indent = Math.min(...lines.filter((text) => text.trim()).map((text) => text.search(/\S/)));
  return [html("h3", {}, `Line ${line}`), html("pre", { id: "excerpt" }, lines.map((text, index) =>
    html(first + index === line ? "mark" : "span", { "data-line": first + index }, text.slice(indent))))];
}

function idealNode(place, node) {
  const phase = place.method.phases.findLast((each) => each.is_ideal);
  const origin = phase.byId.get(node.origin);
  return origin ? [html("h3", {}, "Made for"), html("div", { id: "counterparts" }, chip({ ...place, phase }, origin))] : [];
}

function machineNodes(place) {
  const phase = place.method.phases.findLast((each) => !each.is_ideal && !each.lines);
  const made = phase ? madeFor(phase, place.id) : [];
  return made.length === 0 ? [] : [
    html("h3", {}, "Machine nodes"),
    html("div", { id: "counterparts" }, made.map((node) => chip({ ...place, phase }, node))),
    instructions(place, made),
  ];
}

function instructions(place, nodes) {
  const phase = listingOf(place.method);
  const lines = nodes.flatMap((node) => instructionsOf(place.method, node).map((text) =>
    html("a", { href: link({ ...place, phase, id: node.id }) }, text.replace(/ +/, " "))));
  return [html("h3", {}, "Instructions"), lines.length ? html("pre", { id: "instructions" }, lines) : html("p", {}, "None")];
}

function propertyTable(place, node) {
  const { phase } = place;
  const old = phase.states.get(node.id) === "changed" ? phase.before.byId.get(node.id) : node;
  const row = (name, value, was) =>
    html("tr", {}, html("th", {}, name), html("td", {}, value, was ? html("del", {}, was) : []));
  const properties = Object.entries(node.properties).map(([name, value]) =>
    row(name, value, old.properties[name] !== value && old.properties[name]));
  const slots = Array.from({ length: Math.max(node.inputs.length, old.inputs.length) }, (_, slot) => {
    const [now, was] = [node.inputs[slot] ?? null, old.inputs[slot] ?? null];
    const input = now === null ? "none" : chip(place, phase.byId.get(now));
    return row(`input ${slot}`, input, was !== now && was !== null && label(phase.before.byId.get(was)));
  });
  return html("table", {}, properties, slots, row("users", usersOf(phase, node.id).map((user) => chip(place, user))));
}
