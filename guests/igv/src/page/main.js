// Keeps the page in step with its address, and handles the controls.

let shown = {};

// A part is rebuilt only when what it shows changes, so that focus stays on it.
function show() {
  const [before, place] = [shown, readAddress()];
  const { method, phase, id } = shown = place;
  const focused = document.activeElement;
  const focusFallback = byId("details").contains(focused) ? byId("details") : view;
  const isRedrawn = phase !== before.phase || place.showsBlocks !== before.showsBlocks;
  const held = selectionPoint();

  byId("notice").textContent = place.notice ?? lostSelection(before, place);
  byId("method").value = method.name;
  byId("blocks").disabled = phase.blocks.length === 0;
  byId("blocks").checked = hasBlocksDrawn(place);
  if (method !== before.method) fill(byId("phases"), method.phases.map(phaseEntry));
  method.phases.forEach((each, index) => {
    const entry = byId("phases").children[index];
    entry.href = link(inPhase(place, each));
    entry.ariaCurrent = each === phase ? "true" : null;
  });
  revealPhase();
  fill(byId("details"), details(place));
  if (isRedrawn) {
    const { scrollLeft, scrollTop } = view;
    fill(byId("changes"), changeLists(place));
    fill(view, picture(place));
    applyZoom();
    view.scrollTo(scrollLeft, scrollTop);
    showMatches();
  }
  const node = phase.byId.get(id);
  mark("selected", node ? [id] : []);
  mark("neighbour", node ? [...inputsOf(node), ...usersOf(phase, id).map((user) => user.id)] : []);

  const selected = placeOf(".selected");
  if (selected && isRedrawn && held) bringTo(selected, held);
  if (selected) reveal(selected);
  else if (isRedrawn) revealWork(before, place);
  if (id !== before.id && !byId("changes").contains(focused)) document.querySelector("aside").scrollTop = 0;
  if (!focused.isConnected || focused.disabled) focusFallback.focus({ preventScroll: true });
}

// What to say when a step across matching has dropped the selection.
function lostSelection(before, { method, phase, id }) {
  const hasCrossed = method === before.method && phase.is_ideal !== before.phase.is_ideal;
  if (!hasCrossed || id !== null || before.id === null || counterpart(before, phase) !== null) return "";
  const node = homeOf(before).byId.get(before.id);
  return `${label(node)} has no ${phase.is_ideal ? "ideal" : "machine"} node of its own, so nothing is selected.`;
}

// Shows what the phase made, else what it changed. An unrelated picture starts at its top.
function revealWork(before, place) {
  const work = placeOf(".new") ?? placeOf(".changed");
  const isRelated = place.phase.changes && place.phase.before === before.phase
    || before.phase?.changes && before.phase.before === place.phase;
  if (work) return reveal(work);
  if (isRelated && hasBlocksDrawn(before) === hasBlocksDrawn(place)) return;
  view.scrollTo(drawing() ? (view.scrollWidth - view.clientWidth) / 2 : 0, 0);
}

function revealPhase() {
  byId("phases").querySelector("[aria-current]").scrollIntoView({ block: "nearest", inline: "center" });
}

const matchingIds = (place) => search(place, byId("search").value).map((node) => node.id);

function showMatches() {
  const matches = search(shown, byId("search").value);
  fill(byId("matches"), byId("search").value.trim() ? matchList(shown, matches) : []);
  mark("match", matches.map((node) => node.id));
}

// The keys read the address, which is ahead of `shown` while one is held down.
function selectAmong(idsOf, step) {
  const place = readAddress();
  const ids = idsOf(place);
  const index = ids.indexOf(place.id);
  const id = ids.at(index < 0 ? Math.min(step, 0) : (index + step) % ids.length);
  if (id === place.id) reveal(placeOf(".selected"));
  else if (id !== undefined) go({ ...place, id });
}

function stepPhase(side) {
  const place = readAddress();
  if (place.phase[side]) go(inPhase(place, place.phase[side]));
}

const changedIds = ({ phase }) => [...phase.states.keys()];
const KEYS = {
  ArrowLeft: () => stepPhase("before"),
  ArrowRight: () => stepPhase("after"),
  n: () => selectAmong(changedIds, 1),
  p: () => selectAmong(changedIds, -1),
  "/": () => byId("search").select(),
  "+": () => setZoom(scale * ZOOM_STEP),
  "-": () => setZoom(scale / ZOOM_STEP),
  0: () => setZoom(1),
  f: () => setZoom("fit"),
  Escape: () => go({ ...readAddress(), id: null }),
};

function listen() {
  // ↑ and ↓ browse a closed menu. After any other way of picking, they scroll the graph.
  let isBrowsing = false;
  byId("method").onkeydown = () => { isBrowsing = true; };
  byId("method").onkeyup = byId("method").onpointerdown = () => { isBrowsing = false; };
  byId("method").onchange = ({ target }) => {
    const method = methods.get(target.value);
    const phase = method.phases.find(({ name }) => name === shown.phase.name) ?? method.phases[0];
    go({ ...shown, method, phase, id: null });
    if (!isBrowsing) view.focus();
  };
  byId("blocks").onchange = ({ target }) => go({ ...shown, showsBlocks: target.checked });
  for (const [id, key] of Object.entries({ smaller: "-", scale: "0", larger: "+", fit: "f" })) byId(id).onclick = KEYS[key];

  byId("search").oninput = () => {
    showMatches();
    document.querySelector("aside").scrollTop = 0;
    reveal(placeOf(".match"));
  };
  byId("search").onkeydown = (event) => {
    event.stopPropagation();
    if (event.key === "Enter") selectAmong(matchingIds, event.shiftKey ? -1 : 1);
    if (event.key === "Escape") {
      byId("search").value = "";
      showMatches();
      view.focus();
    }
  };
  onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key]();
  };
  onresize = () => {
    revealPhase();
    applyZoom();
    reveal(placeOf(".selected"));
  };
  onhashchange = show;
}

if (methods.size) {
  fill(byId("method"), [...methods.keys()].map((value) => html("option", { value }, value)));
  listen();
  show();
} else {
  byId("notice").textContent = "No method was compiled.";
}
