// Zooming and scrolling.

const view = byId("view");
const ZOOM_STEP = 1.4;
const LARGEST_SCALE = 3;
const SMALLEST_READABLE_SCALE = 0.75;
// Less than this is a click.
const SHORTEST_DRAG = 4;

// "readable", "fit" or a scale.
let zoom = "readable";
let scale = 1;

const drawing = () => view.querySelector("svg");

function centreOf(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [left + width / 2, top + height / 2];
}

function isInSight(element) {
  const [box, frame] = [element, view].map((each) => each.getBoundingClientRect());
  const [x] = centreOf(element);
  return box.top >= frame.top && box.bottom <= frame.top + view.clientHeight
    && x >= frame.left && x <= frame.left + view.clientWidth;
}

// A copy leads to its original. A hub has several places, and any one in sight will do.
function placeOf(selector) {
  const places = [...view.querySelectorAll(`a:is(${selector}):not(.copy, .copy *)`)];
  return places.find(isInSight) ?? places[0];
}

// Where the selected node is on the screen, if it is.
function selectionPoint() {
  const selected = placeOf(".selected");
  return selected && isInSight(selected) ? centreOf(selected) : undefined;
}

function bringTo(element, [x, y]) {
  const [nowX, nowY] = centreOf(element);
  view.scrollBy(drawing() ? nowX - x : 0, nowY - y);
}

function reveal(element) {
  if (element && !isInSight(element)) bringTo(element, centreOf(view));
}

function applyZoom() {
  for (const id of ["smaller", "scale", "larger", "fit"]) byId(id).disabled = !drawing();
  byId("fit").ariaPressed = zoom === "fit";
  if (!drawing()) return;
  const { width, height } = drawing().viewBox.baseVal;
  // A graph that fits needs no scroll bars, so it may use their room.
  const whole = Math.min(1, (view.offsetWidth - 2) / width, (view.offsetHeight - 2) / height);
  const readable = Math.max(SMALLEST_READABLE_SCALE, Math.min(1, view.clientWidth / width));
  scale = { fit: whole, readable }[zoom] ?? Math.max(Math.min(whole, 1 / ZOOM_STEP), Math.min(LARGEST_SCALE, zoom));
  drawing().setAttribute("width", width * scale);
  drawing().setAttribute("height", height * scale);
  byId("scale").textContent = `${Math.max(1, Math.round(100 * scale))}%`;
}

// What is under the pointer stays where it is. Without one, the selection or the middle does.
function setZoom(wanted, pointer) {
  if (!drawing()) return;
  const selected = pointer ? undefined : selectionPoint();
  const [x, y] = pointer ?? selected ?? centreOf(view);
  const spot = new DOMPoint(x, y).matrixTransform(drawing().getScreenCTM().inverse());
  zoom = wanted;
  applyZoom();
  const moved = spot.matrixTransform(drawing().getScreenCTM());
  view.scrollBy(moved.x - x, moved.y - y);
  if (selected) reveal(placeOf(".selected"));
}

view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  setZoom(scale * ZOOM_STEP ** (-event.deltaY / 100), [event.clientX, event.clientY]);
}, { passive: false });

// Dragging with the mouse pans. Once the view captures the pointer, no node is clicked.
let grip;
view.onpointerdown = ({ target, pointerType, button, clientX, clientY }) => {
  const grips = pointerType === "mouse" && button === 0 && target.closest("svg");
  grip = grips ? { x: clientX, y: clientY, left: view.scrollLeft, top: view.scrollTop } : undefined;
};
view.onpointermove = ({ pointerId, buttons, clientX, clientY }) => {
  if (!grip || !buttons) return;
  const [right, down] = [clientX - grip.x, clientY - grip.y];
  if (Math.hypot(right, down) >= SHORTEST_DRAG) view.setPointerCapture(pointerId);
  if (view.hasPointerCapture(pointerId)) view.scrollTo(grip.left - right, grip.top - down);
};
view.onpointerup = () => { grip = undefined; };
view.ondragstart = () => !drawing();
