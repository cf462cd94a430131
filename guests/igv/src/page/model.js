// Methods, phases and nodes, from the data that `data.rs` writes.

const sourceLines = JSON.parse(byId("source").textContent).split(/\r\n|\r|\n/);

// Nested classes may share a name, so a signature that comes again gets a number.
const methods = new Map();
for (const script of document.querySelectorAll("[data-signature]")) {
  const { signature } = script.dataset;
  let name = signature;
  for (let number = 2; methods.has(name); number++) name = `${signature} (${number})`;
  let phases;
  methods.set(name, { name, get phases() { return phases ??= readPhases(JSON.parse(script.textContent)); } });
}

function readPhases({ versions, phases, emitted_by }) {
  for (const node of versions) node.properties = Object.fromEntries(node.properties);
  phases.forEach((phase, index) => {
    phase.before = phases[index - 1];
    phase.after = phases[index + 1];
    phase.nodes = phase.nodes.map((version) => versions[version]);
    if (phase.text !== null) {
      phase.nodes = phase.before.nodes;
      phase.fingerprint = phase.before.fingerprint;
      phase.lines = phase.text.trimEnd().split("\n").map((text, line) => ({ text, id: emitted_by[line] ?? null }));
      phase.linesOf = Map.groupBy(phase.lines, ({ id }) => id);
    }
    phase.byId = new Map(phase.nodes.map((node) => [node.id, node]));
    phase.states = new Map(["new", "changed"].flatMap((state) => phase.changes?.[state].map((id) => [id, state]) ?? []));
  });
  return phases;
}

const label = (node) => `${node.id} ${node.properties.name}`;
const classes = (phase, node) => `${node.properties.category} ${phase.states.get(node.id) ?? ""}`;
const inputsOf = (node) => node.inputs.filter((id) => id !== null);
const usersOf = (phase, id) => phase.nodes.filter((user) => user.inputs.includes(id));
const listingOf = (method) => method.phases.find((phase) => phase.lines);

// Ideal and machine nodes are numbered apart, so an id means one node only among these phases.
const phasesLike = (method, phase) => method.phases.filter((each) => each.is_ideal === phase.is_ideal);

// The phase in which to read a node: this one, else the last or first that has it.
function homeOf({ method, phase, id }) {
  const having = phasesLike(method, phase).filter((each) => each.byId.has(id));
  const here = method.phases.indexOf(phase);
  return having.findLast((each) => method.phases.indexOf(each) <= here) ?? having[0];
}

function instructionsOf(method, node) {
  return listingOf(method)?.linesOf.get(node.id)?.map(({ text }) => text) ?? [];
}

const madeFor = (phase, id) => phase.nodes.filter((node) => node.origin === id);

// The id that the selected node has in the phase `to`, or null if it has no counterpart there.
function counterpart(place, to) {
  const { phase, id } = place;
  if (id === null || phase.is_ideal === to.is_ideal) return id;
  if (to.is_ideal) return homeOf(place).byId.get(id).origin;
  // A node's helpers, such as its constants, come before it. A block's start comes before all.
  const made = madeFor(to, id);
  return (made.find((node) => node.properties.is_block_start) ?? made.at(-1))?.id ?? null;
}

// Every word must hold: a number is an id, `line:7` a source line, and any other is text to find.
function search({ method, phase }, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return words.length === 0 ? [] : phase.nodes.filter((node) => {
    const { name, dump_spec, source, destination, line } = node.properties;
    const code = phase.is_ideal ? [] : instructionsOf(method, node);
    const text = [name, dump_spec, source, destination, ...code].join(" ").toLowerCase();
    return words.every((word) => {
      if (/^\d+$/.test(word)) return node.id === Number(word);
      return word.startsWith("line:") ? word === `line:${line}` : text.includes(word);
    });
  }).sort((a, b) => a.id - b.id);
}
