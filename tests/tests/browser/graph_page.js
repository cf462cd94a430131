// What the tests ask of the graph page. They go by its elements alone, as a reader does.

const elements = (selector) => [...document.querySelectorAll(selector)];
const boxOf = (element) => element.getBoundingClientRect();

window.heading = () => elements("#details h2")[0]?.textContent ?? null;
window.opcode = () => heading()?.split(" ")[1] ?? null;
window.phaseTitle = () => elements("[aria-current] span")[0].textContent;
window.middle = (selector) => {
  const { x, y, width, height } = boxOf(elements(selector)[0]);
  return [x + width / 2, y + height / 2];
};

// Whether any such element lies wholly within the frame.
window.shows = (selector, frame = "#view") => {
  const outer = boxOf(elements(frame)[0]);
  return elements(selector).map(boxOf).some(({ left, right, top, bottom }) =>
    left >= outer.left - 1 && right <= outer.right + 1 && top >= outer.top - 1 && bottom <= outer.bottom + 1);
};

// What is wrong with the drawing on show. `nodes` has each node's id, name and inputs.
window.drawingFaults = (nodes) => {
  const faults = [];
  const links = elements("svg a"), paths = elements("svg > path");
  const drawn = new Set([...links.filter((link) => !link.matches(".copy")), ...paths].map((each) => each.dataset.ids));
  const names = new Map(nodes.map(([id, name]) => [id, name]));
  const hasBlocks = elements(".block").length > 0;
  for (const [id, name, inputs] of nodes) {
    // The root is in no block.
    if (!drawn.has(`${id}`) && !(hasBlocks && name === "Root")) faults.push(`no node ${id}`);
    const needsEdges = !hasBlocks && !["Parm", "Start", "Root"].includes(name);
    for (const input of needsEdges ? inputs : []) if (!drawn.has(`${input} ${id}`)) faults.push(`no edge ${input} ${id}`);
  }
  for (const { dataset: { ids } } of hasBlocks ? [] : elements("path.back")) {
    if (!/Loop|Region|Phi/.test(names.get(Number(ids.split(" ")[1])))) faults.push(`edge ${ids} runs upwards`);
  }
  const { width, height } = elements("svg")[0].viewBox.baseVal;
  const boxes = elements("svg > * > rect").map((rect) => rect.getBBox());
  boxes.forEach((a, index) => {
    if (!(a.x >= 0 && a.y >= 0 && a.x + a.width <= width && a.y + a.height <= height)) faults.push(`box ${index} is outside`);
  });
  boxes.sort((a, b) => a.y - b.y).forEach((a, index) => {
    for (let b; (b = boxes[++index])?.y < a.y + a.height;) {
      if (a.x < b.x + b.width && b.x < a.x + a.width) faults.push(`boxes overlap at ${a.x} ${a.y}`);
    }
  });
  return faults;
};
