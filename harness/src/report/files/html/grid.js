// Draws the grid. A test's text only ever reaches the page through textContent.
"use strict";

const FIRST_PAGE = 40;
const LATER_PAGE = 400;
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent);
const body = byId("grid").tBodies[0];
const machines = [...byId("grid").tHead.rows[0].cells].slice(1).map((th) => th.textContent);
let matches = [];
let drawn = 0;

function add(parent, tag, className, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function searchText(row) {
  const cells = row.cells.filter(Boolean);
  const words = cells.flatMap((cell) => [cell.status, cell.change, cell.explanation, cell.output]);
  return (row.text ??= [row.suite, row.name, ...words].join("\n").toLowerCase());
}

function toggleDetails(tr, row) {
  if (tr.nextSibling?.className === "details") return tr.nextSibling.remove();
  const td = add(add(body, "tr", "details"), "td", "");
  td.colSpan = machines.length + 1;
  row.cells.forEach((cell, column) => {
    if (!cell) return;
    const count = cell.instructions?.toLocaleString("en").concat(" instructions");
    const facts = [`${cell.status} on ${machines[column]}`, cell.change, cell.time, count];
    add(td, "h3", "", facts.filter(Boolean).join(" · "));
    add(td, "pre", "explanation", cell.explanation);
    add(td, "pre", "", cell.output);
  });
  tr.after(td.parentNode);
}

function drawRow(row) {
  const tr = add(body, "tr", "test");
  const title = add(tr, "td", "");
  add(title, "span", "faint", `${row.suite} `);
  add(title, "code", "", row.name);
  for (const cell of row.cells) {
    const td = add(tr, "td", "result");
    if (!cell) continue;
    const label = cell.status === "passed" ? `✓ ${cell.change ?? cell.time}` : cell.status;
    add(td, "span", `cell ${cell.status}${cell.new ? " new" : ""}`, cell.new ? `${label} · new` : label);
  }
  tr.tabIndex = 0;
  tr.onclick = () => toggleDetails(tr, row);
  tr.onkeydown = (event) => event.key === "Enter" && tr.click();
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
  matches = rows.filter((row) => row.filter >= filter && words.every((word) => searchText(row).includes(word)));
  body.replaceChildren();
  drawn = 0;
  drawMore(FIRST_PAGE);
}

byId("search").oninput = byId("filter").onchange = refresh;
byId("more").onclick = () => drawMore(LATER_PAGE);
refresh();
