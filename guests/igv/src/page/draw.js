// The three pictures of a phase: nodes, blocks and a listing. Whatever stands for nodes has their
// ids in `data-ids`.

// The style sheet sets the font that these measure.
const CHARACTER_WIDTH = 6.7;
const LINE_HEIGHT = 14;
const ROW_HEIGHT = 19;
const PADDING = 6;
const LONGEST_CAPTION = 22;
const LONGEST_ROW = 64;

const cut = (text, length) => text.length > length ? `${text.slice(0, length)}…` : text;
const widthOf = (lines) => lines.reduce((most, line) => Math.max(most, line.length), 0) * CHARACTER_WIDTH + 2 * PADDING;

function summary({ properties: { source, destination, dump_spec = "" } }) {
  return source ?? destination ?? dump_spec.replace("java.lang.", "");
}

const hasBlocksDrawn = ({ phase, showsBlocks }) => showsBlocks && phase.blocks.length > 0;

function picture(place) {
  if (place.phase.lines) return listing(place);
  return hasBlocksDrawn(place) ? blockPicture(place) : nodePicture(place);
}

function listing(place) {
  return html("pre", {}, place.phase.lines.map(({ text, id }) => id === null
    ? html("span", {}, text)
    : html("a", { href: link({ ...place, id }), "data-ids": id }, text)));
}

function canvas({ width, height }, ...content) {
  const arrow = svg("marker",
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 8, refX: 7, refY: 4, orient: "auto" },
    svg("path", { d: "M0,0 L7,4 L0,8 Z" }));
  return svg("svg", { viewBox: `0 0 ${Math.ceil(width)} ${Math.ceil(height)}` }, arrow, content);
}

function arrow({ from, to, points }, attributes) {
  const [first, ...rest] = points.map((point) => point.map(Math.round));
  let d = `M${first}`, last = first;
  for (const [x, y] of rest.filter((point, index) => `${point}` !== `${rest[index - 1] ?? first}`)) {
    const middle = (last[1] + y) / 2;
    d += x === last[0] ? `V${y}` : `C${last[0]},${middle} ${x},${middle} ${x},${y}`;
    last = [x, y];
  }
  const path = svg("path", { d, "marker-end": "url(#arrow)", ...attributes });
  path.classList.toggle("back", from.layer >= to.layer);
  return path;
}

const outline = ({ x, y, width, height }) => svg("rect", { x, y, width, height, rx: 4 });

function nodeLink(place, node, ...content) {
  return svg("a", { href: link({ ...place, id: node.id }), class: classes(place.phase, node), "data-ids": node.id }, content);
}

function nodePicture(place) {
  const { boxes, edges } = nodeLayers(place.phase);
  for (const box of boxes) {
    box.caption = [label(box.node), cut(summary(box.node), LONGEST_CAPTION)].filter(Boolean);
    box.width = widthOf(box.caption);
    box.height = box.caption.length * LINE_HEIGHT + PADDING;
  }
  return canvas(arrange(boxes, edges),
    edges.map((edge) => arrow(edge,
      { class: edge.from.node.properties.category, "data-ids": `${edge.from.node.id} ${edge.to.node.id}` })),
    boxes.map((box) => {
      const element = nodeLink(place, box.node, outline(box), box.caption.map((line, row) =>
        svg("text", { x: box.x + box.width / 2, y: box.y + PADDING / 2 + (row + 0.5) * LINE_HEIGHT }, line)));
      element.classList.toggle("copy", !!box.isCopy);
      return element;
    }));
}

// A block lists its nodes in the order in which they run, each with the ids of its inputs.
// A copy has only its first, which leads to the original.
function blockPicture(place) {
  const { boxes, edges } = blockLayers(place.phase);
  for (const box of boxes) {
    box.nodes = box.block.nodes.slice(0, box.isCopy ? 1 : undefined).map((id) => place.phase.byId.get(id));
    box.rows = box.nodes.map((node) => {
      const inputs = inputsOf(node).length && !box.isCopy ? `← ${inputsOf(node).join(" ")}` : "";
      return cut([label(node), summary(node), inputs].filter(Boolean).join(" "), LONGEST_ROW);
    });
    box.width = widthOf(box.rows) + 2 * PADDING;
    box.height = (box.rows.length + 1) * ROW_HEIGHT + PADDING;
  }
  const block = (box) => {
    const [x, width] = [box.x + PADDING, box.width - 2 * PADDING];
    const top = (row) => box.y + row * ROW_HEIGHT;
    const text = (row, content) => svg("text", { x: x + PADDING, y: top(row + 0.5) }, content);
    return svg("g", { class: `block other ${box.isCopy ? "copy" : ""}` }, outline(box), text(0, `B${box.block.id}`), box.nodes.map((node, row) =>
      nodeLink(place, node, outline({ x, y: top(row + 1) + 1, width, height: ROW_HEIGHT - 3 }), text(row + 1, box.rows[row]))));
  };
  return canvas(arrange(boxes, edges), edges.map((edge) => arrow(edge, { class: "control" })), boxes.map(block));
}
