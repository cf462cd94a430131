// Draws the grid. A test's text only ever reaches the page through textContent.
// The address holds the view, and everything is drawn from there.
"use strict";

const FIRST_PAGE = 40;
const LATER_PAGE = 400;
const CONTROLS = ["search", "filter", "machine"];
const FAILURES = ["failed", "crashed", "timed-out", "not-run"];
const ONLY_FAILURES = 2;
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent);
const body = byId("grid").tBodies[0];
const heads = [...byId("grid").tHead.rows[0].cells].slice(1);
const machines = heads.map((th) => th.textContent);
let columns = [];
let matches = [];
let drawn = 0;

const view = () => new URLSearchParams(location.hash.slice(1));
const titleOf = (row) => `${row.suite} ${row.name}`;
const fails = (cell) => FAILURES.includes(cell?.status);

function remember(name, value, how = "pushState") {
  const next = view();
  if (value) next.set(name, value);
  else next.delete(name);
  history[how](null, "", `#${next}`);
}

function add(parent, tag, className, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function searchText(row) {
  const cells = row.cells.filter(Boolean);
  const words = cells.flatMap((cell) => [cell.status, cell.change, cell.explanation, cell.output]);
  const failing = machines.filter((_, column) => fails(row.cells[column]));
  return (row.text ??= [titleOf(row), ...failing, ...words].join("\n").toLowerCase());
}

// Gives each rerun command a button, and scrolls each output to its panic.
function equip(parent) {
  for (const pre of parent.querySelectorAll("pre")) {
    const command = pre.matches(".explanation") && /^again: (.*)$/m.exec(pre.textContent)?.[1];
    if (command && !pre.previousSibling.querySelector("button")) {
      const button = add(pre.previousSibling, "button", "copy", "Copy the command");
      button.onclick = async () => {
        await navigator.clipboard.writeText(command);
        button.textContent = "Copied";
      };
    }
    const at = pre.textContent.indexOf(" panicked at ");
    if (at >= 0) {
      const place = new Range();
      place.setStart(pre.firstChild, at);
      place.setEnd(pre.firstChild, at + 1);
      pre.scrollTop += place.getBoundingClientRect().top - pre.getBoundingClientRect().top - 8;
    }
  }
}

const isOpen = (tr) => tr.nextSibling?.className === "details";

function showDetails(tr, row) {
  const td = add(add(body, "tr", "details"), "td", "");
  td.colSpan = columns.length + 1;
  for (const column of columns) {
    const cell = row.cells[column];
    if (!cell) continue;
    const count = cell.instructions?.toLocaleString("en").concat(" instructions");
    const facts = [`${cell.status} on ${machines[column]}`, cell.change, cell.time, count];
    add(td, "h3", "", facts.filter(Boolean).join(" · "));
    add(td, "pre", "explanation", cell.explanation);
    add(td, "pre", "", cell.output);
  }
  tr.after(td.parentNode);
  equip(td);
}

function drawRow(row) {
  // The title is marked too, since the failing column may be out of view.
  const tr = add(body, "tr", columns.some((column) => fails(row.cells[column])) ? "test failing" : "test");
  const title = add(tr, "td", "");
  add(title, "span", "faint", `${row.suite} `);
  add(title, "code", "", row.name);
  for (const cell of columns.map((column) => row.cells[column])) {
    const td = add(tr, "td", "result");
    if (!cell) continue;
    const label = cell.status === "passed" ? `✓ ${cell.change ?? cell.time}` : cell.status;
    add(td, "span", `cell ${cell.status}${cell.new ? " new" : ""}`, cell.new ? `${label} · new` : label);
  }
  tr.tabIndex = 0;
  tr.onclick = () => {
    remember("test", isOpen(tr) ? "" : titleOf(row));
    if (isOpen(tr)) tr.nextSibling.remove();
    else showDetails(tr, row);
  };
  tr.onkeydown = (event) => {
    if (event.key === "Enter") tr.click();
  };
}

function drawMore(count) {
  matches.slice(drawn, drawn + count).forEach(drawRow);
  drawn = Math.min(drawn + count, matches.length);
  byId("shown").textContent = `${drawn} of ${matches.length} tests`;
  byId("more").hidden = drawn === matches.length;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const filter = byId("filter").selectedIndex;
  const chosen = byId("machine").selectedIndex - 1;
  columns = chosen < 0 ? [...machines.keys()] : [chosen];
  heads.forEach((th, column) => (th.hidden = !columns.includes(column)));
  const isThere = (cell) => (filter === ONLY_FAILURES ? fails(cell) : cell);
  matches = rows.filter(
    (row) =>
      row.filter >= filter &&
      columns.some((column) => isThere(row.cells[column])) &&
      words.every((word) => searchText(row).includes(word)),
  );
  body.replaceChildren();
  drawn = 0;
}

function followAddress() {
  const wanted = view();
  const lacking = [];
  for (const name of CONTROLS) {
    const value = (byId(name).value = wanted.get(name) ?? "");
    if (byId(name).value !== value) {
      byId(name).value = "";
      lacking.push(`${name} ${value}`);
    }
  }
  refresh();
  // A linked test comes first, so that the rows before it need not be drawn.
  const position = matches.findIndex((row) => titleOf(row) === wanted.get("test"));
  if (position >= FIRST_PAGE) matches.unshift(...matches.splice(position, 1));
  drawMore(FIRST_PAGE);
  if (position >= 0) {
    const shown = position < FIRST_PAGE ? position : 0;
    const tr = body.rows[shown];
    showDetails(tr, matches[shown]);
    tr.focus();
  } else if (wanted.has("test")) {
    lacking.push(`test ${wanted.get("test")}`);
  }
  if (lacking.length) byId("shown").textContent += `; this view has no ${lacking.join(" and no ")}`;
}

for (const name of CONTROLS) {
  byId(name).oninput = () => {
    // Back leaves a search, and does not take it back letter by letter.
    const isTyping = name === "search" && view().has(name);
    remember(name, byId(name).value, isTyping ? "replaceState" : "pushState");
    remember("test", "", "replaceState");
    followAddress();
  };
}
byId("more").onclick = () => drawMore(LATER_PAGE);
for (const details of document.querySelectorAll("details")) details.ontoggle = () => equip(details);
addEventListener("popstate", followAddress);
// A browser restores the controls by itself after a reload, unless it is told not to.
CONTROLS.forEach((name) => byId(name).setAttribute("autocomplete", "off"));
followAddress();
