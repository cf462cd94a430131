// Gives layered boxes their places, and edges their paths, in a fixed number of sweeps.
//
// An edge has a slim box in each layer that it passes, and bends only between layers. So it never
// runs through a box.

const ORDER_SWEEPS = 8;
const PLACE_SWEEPS = 24;
const BOX_GAP = 12;
const EDGE_GAP = 7;
const LAYER_GAP = 26;
const MARGIN = 16;
// A weak pull to the middle keeps a tall graph from drifting sideways.
const CENTRE_WEIGHT = 0.05;

// Boxes have a `layer`, `width` and `height`, and get `x` and `y` of their top left corner. Edges
// get `points`, in pairs from one layer to the next. Returns the size of the whole.
function arrange(boxes, edges) {
  for (const box of boxes) Object.assign(box, { up: [], down: [] });
  const routes = edges.filter(({ from, to }) => from !== to).map((edge) => [edge, route(edge)]);
  const { order } = depthFirst(boxes.toSorted((a, b) => a.layer - b.layer), (box) => box.down.map((step) => step.lower));
  const layers = [...Map.groupBy(order, (box) => box.layer)].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  untangle(layers);
  straighten(layers);

  const left = order.reduce((least, box) => Math.min(least, box.centre - box.width / 2), Infinity) - MARGIN;
  let top = MARGIN, width = 0;
  for (const layer of layers) {
    const height = layer.reduce((most, box) => Math.max(most, box.height), 0);
    for (const box of layer) {
      Object.assign(box, { x: box.centre - box.width / 2 - left, y: top, floor: top + height });
      width = Math.max(width, box.x + box.width + MARGIN);
      spreadEnds(box, box.up, "upper", "lowerX");
      spreadEnds(box, box.down, "lower", "upperX");
    }
    // An edge that runs far sideways needs more room to be told from the next.
    const slant = layer.flatMap((box) => box.down).reduce((most, { upper, lower }) => Math.max(most, Math.abs(upper.centre - lower.centre)), 0);
    top += height + LAYER_GAP + Math.min(slant / 16, LAYER_GAP);
  }
  for (const [edge, steps] of routes) {
    const [{ upper, upperX }] = steps;
    edge.points = [[upperX, upper.y + upper.height],
      ...steps.flatMap((step) => [[step.upperX, step.upper.floor], [step.lowerX, step.lower.y]])];
    if (upper !== edge.from) edge.points.reverse();
  }
  for (const edge of edges.filter(({ from, to }) => from === to)) {
    const { x, y, width, height } = edge.from;
    const [right, beside] = [x + width, x + width + BOX_GAP / 2];
    edge.points = [[right, y + height - 4], [beside, y + height / 2], [right, y + 4]];
  }
  return { width, height: top - LAYER_GAP + MARGIN };
}

// The steps of an edge, from its upper end down.
function route({ from, to, weight }) {
  const [first, last] = from.layer < to.layer ? [from, to] : [to, from];
  const steps = [];
  for (let upper = first; upper !== last; upper = steps.at(-1).lower) {
    const layer = upper.layer + 1;
    const lower = layer === last.layer ? last : { layer, width: 0, height: 0, up: [], down: [] };
    const step = { upper, lower, weight: upper !== first && lower !== last ? CONTROL_WEIGHT : weight };
    for (const list of [steps, upper.down, lower.up]) list.push(step);
  }
  return steps;
}

const sweep = (layers, number) => number % 2 ? layers.toReversed() : layers;

// Sorts each layer by the mean place of its boxes' neighbours in the layer before.
function untangle(layers) {
  const number = (layer) => layer.forEach((box, index) => { box.index = index; });
  layers.forEach(number);
  for (let count = 0; count < ORDER_SWEEPS; count++) {
    const [side, end] = count % 2 ? ["down", "lower"] : ["up", "upper"];
    for (const layer of sweep(layers, count)) {
      const movable = layer.filter((box) => box[side].length);
      const slots = movable.map((box) => box.index);
      for (const box of movable) box.mean = box[side].reduce((sum, step) => sum + step[end].index, 0) / box[side].length;
      movable.sort((a, b) => a.mean - b.mean).forEach((box, index) => { layer[slots[index]] = box; });
      number(layer);
    }
  }
}

function straighten(layers) {
  for (const layer of layers) {
    layer.forEach((box, index) => {
      const before = layer[index - 1];
      const gap = box.width && before?.width ? BOX_GAP : EDGE_GAP;
      box.packed = before ? before.packed + (before.width + box.width) / 2 + gap : 0;
    });
    for (const box of layer) box.centre = box.packed - layer.at(-1).packed / 2;
  }
  for (let count = 0; count < PLACE_SWEEPS; count++) sweep(layers, count).forEach(settle);
}

// Moves a layer's boxes towards their neighbours. Boxes that would overlap move as one run.
function settle(layer) {
  const runs = [];
  for (const box of layer) {
    let run = { size: 1, weight: 0, sum: 0 };
    // A far neighbour pulls no harder than a near one, so some edges end up straight.
    const pull = (centre, strength) => {
      const weight = strength / Math.max(Math.abs(centre - box.centre), EDGE_GAP);
      run.weight += weight;
      run.sum += weight * (centre - box.packed);
    };
    pull(0, CENTRE_WEIGHT);
    for (const step of box.up) pull(step.upper.centre, step.weight);
    for (const step of box.down) pull(step.lower.centre, step.weight);
    while (runs.length && runs.at(-1).sum / runs.at(-1).weight > run.sum / run.weight) {
      const { size, weight, sum } = runs.pop();
      run = { size: size + run.size, weight: weight + run.weight, sum: sum + run.sum };
    }
    runs.push(run);
  }
  let next = 0;
  for (const { size, weight, sum } of runs) {
    for (const box of layer.slice(next, next += size)) box.centre = box.packed + sum / weight;
  }
}

// Gives each step its own point on the box's side, in the order of their far ends.
function spreadEnds(box, steps, farEnd, key) {
  steps.toSorted((a, b) => a[farEnd].centre - b[farEnd].centre).forEach((step, index) => {
    step[key] = box.x + box.width * (index + 1) / (steps.length + 1);
  });
}
