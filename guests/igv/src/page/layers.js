// Which boxes and edges a picture has, and the layer of each box.
//
// The cost of a layered layout lies in its long edges, and they are hard to follow. So an input
// from far away is drawn again, as a copy above its user, and a far successor below its block.

const LONGEST_EDGE = 10;
const LONGEST_CONTROL_EDGE = 120;
// Heavier edges are kept straighter.
const CONTROL_WEIGHT = 6;

// Each item comes in `order` after all that it leads to, except along `backEdges`.
function depthFirst(roots, next) {
  const order = [], backEdges = [], open = new Set(), seen = new Set();
  const stack = [[null, roots.values()]];
  while (stack.length) {
    const [item, rest] = stack.at(-1);
    const { done, value } = rest.next();
    if (done) {
      stack.pop();
      if (open.delete(item)) order.push(item);
    } else if (open.has(value)) {
      backEdges.push([item, value]);
    } else if (!seen.has(value)) {
      seen.add(value);
      open.add(value);
      stack.push([value, next(value).values()]);
    }
  }
  return { order, backEdges };
}

// Puts each box below all that lead to it. A box that `floats` then sinks to just above its users.
function assignLayers(boxes, edges) {
  const [into, outOf] = ["to", "from"].map((end) => Map.groupBy(edges, (edge) => edge[end]));
  const above = (box) => into.get(box)?.map((edge) => edge.from) ?? [];
  const { order } = depthFirst(boxes, above);
  for (const box of order) box.layer = above(box).reduce((most, { layer = 0 }) => Math.max(most, layer + 1), 1);
  for (const box of order.toReversed().filter((box) => box.floats && outOf.has(box))) {
    box.layer = outOf.get(box).reduce((least, { to }) => Math.min(least, to.layer - 1), Infinity);
  }
}

// The edges of control that close a loop, and extra edges that keep what follows a loop below it.
function findLoops(entries, edges) {
  const [into, outOf] = ["to", "from"].map((end) => Map.groupBy(edges, (edge) => edge[end]));
  const next = (box) => outOf.get(box)?.map((edge) => edge.to) ?? [];
  const closing = [], stacking = [];
  for (const [latch, head] of depthFirst(entries, next).backEdges) {
    closing.push(outOf.get(latch).find((edge) => edge.to === head));
    const body = new Set([head, latch]);
    for (const box of body) if (box !== head) into.get(box).forEach((edge) => body.add(edge.from));
    const exits = [...body].flatMap(next).filter((box) => !body.has(box) && !box.endsSoon);
    for (const exit of exits) stacking.push({ from: latch, to: exit });
  }
  return { closing: new Set(closing), stacking };
}

function blockLayers(phase) {
  const boxes = new Map(phase.blocks.map((block) => [block.id, { block }]));
  const edges = phase.blocks.flatMap(({ id, successors }) =>
    successors.map((next) => ({ from: boxes.get(id), to: boxes.get(next), weight: 1 })));
  for (const box of boxes.values()) box.endsSoon = box.block.successors.length === 0;
  const { closing, stacking } = findLoops([...boxes.values()], edges);
  assignLayers([...boxes.values()], edges.filter((edge) => !closing.has(edge)).concat(stacking));
  const copies = edges.filter(({ from, to }) => Math.abs(to.layer - from.layer) > LONGEST_CONTROL_EDGE)
    .map((edge) => edge.to = { block: edge.to.block, layer: edge.from.layer + 1, isCopy: true });
  return { boxes: [...boxes.values(), ...copies], edges };
}

// Constants, parameters, the entry and the root, whose edges would cross everything.
function isHub(node) {
  const { name, category } = node.properties;
  return ["Root", "Start", "Parm"].includes(name) || category === "data" && inputsOf(node).length === 0;
}

function nodeLayers(phase) {
  const homes = new Map(phase.nodes.map((node) => [node.id, {
    node, isHub: isHub(node), floats: node.inputs[0] === null && !node.properties.is_block_start,
  }]));
  const links = phase.nodes.flatMap((user) => user.inputs.flatMap((id, slot) => id === null ? [] : [{
    from: homes.get(id), to: homes.get(user.id), slot, isControl: slot === 0 || !!user.properties.is_block_start,
  }]));

  const control = links.filter((link) => link.isControl && link.to.node.properties.name !== "Root");
  for (const { from, to } of control) if (to.node.properties.name === "Halt") from.endsSoon = true;
  // Control runs through a machine store, while an ideal one only hangs from it.
  const isFlow = ({ to: { node: { properties: { category } } } }) =>
    category !== "data" && !(phase.is_ideal && category === "memory");
  const { closing, stacking } = findLoops([...homes.values()].filter((box) => box.isHub), control.filter(isFlow));
  // A phi's input comes round a loop if the same input of the loop's head does.
  const rounds = new Set([...closing].map(({ to, slot }) => `${to.node.id} ${slot}`));
  const comesRound = (link) => closing.has(link)
    || link.to.node.properties.name === "Phi" && rounds.has(`${link.to.node.inputs[0]} ${link.slot}`);

  // Between two hubs, as from the entry to a parameter, only the side panel shows the edge.
  const drawn = links.filter(({ from, to }) => !(from.isHub && to.isHub));
  const linked = new Set(drawn.flatMap(({ from, to }) => [from, to]));
  const boxes = [...homes.values()].filter((box) => !box.isHub || !linked.has(box));
  assignLayers(boxes, drawn.filter((link) => !link.from.isHub && !link.to.isHub && !comesRound(link)).concat(stacking));

  const standIn = ({ node, isHub }, layer) => {
    boxes.push({ node, layer, isCopy: !isHub });
    return boxes.at(-1);
  };
  const edges = drawn.map((link) => {
    const { from, to } = link;
    const isSpine = link.isControl && isFlow(link) && !to.endsSoon && !to.isHub;
    const span = Math.abs(to.layer - from.layer);
    const isNear = span > 0 && span <= (isSpine || comesRound(link) ? LONGEST_CONTROL_EDGE : LONGEST_EDGE);
    const weight = isSpine && span === 1 ? CONTROL_WEIGHT : 1;
    if (to.isHub) return { from, to: standIn(to, from.layer + 1), weight };
    return { from: isNear ? from : standIn(from, to.layer - 1), to, weight };
  });
  return { boxes, edges };
}
