// The view is a function of the address: #method=SIGNATURE&phase=NAME&graph=FINGERPRINT&node=12.

// The place that the address names, with a `notice` if the page has no such place.
function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  const method = methods.get(query.get("method")) ?? methods.values().next().value;
  const phase = method.phases.find(({ name }) => name === query.get("phase")) ?? method.phases[0];
  const place = { method, phase, id: null, showsBlocks: query.get("blocks") !== "off" };
  const differs = (key, value) => query.has(key) && query.get(key) !== value;
  const stale = (reason) => ({ ...place, notice: `This link is out of date: ${reason}.` });
  if (differs("method", method.name)) return stale(`there is no method “${query.get("method")}”, so this is the first`);
  if (differs("phase", phase.name)) return stale(`there is no phase “${query.get("phase")}”, so this is the first`);
  if (differs("graph", phase.fingerprint)) return stale("the graph has changed since, so no node is selected");
  if (!query.has("node")) return place;
  const selected = { ...place, id: parseInt(query.get("node")) };
  return homeOf(selected) ? selected : stale(`there is no node “${query.get("node")}”`);
}

function link({ method, phase, id, showsBlocks }) {
  const query = new URLSearchParams({ method: method.name, phase: phase.name, graph: phase.fingerprint });
  if (id !== null) query.set("node", id);
  if (!showsBlocks) query.set("blocks", "off");
  return `#${query}`;
}

const inPhase = (place, phase) => ({ ...place, phase, id: counterpart(place, phase) });
const go = (place) => { location.hash = link(place); };
