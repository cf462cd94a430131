// Names from the program reach the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);

// A child may be a list, since a long one would not fit in a call's arguments.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

const maker = (namespace) => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  return children.length ? fill(element, children) : element;
};
const html = maker("http://www.w3.org/1999/xhtml");
const svg = maker("http://www.w3.org/2000/svg");

// Gives the class to the elements of the view that stand for any of these nodes, and to no others.
function mark(name, ids) {
  const wanted = new Set(ids.map(String));
  for (const element of byId("view").querySelectorAll("[data-ids]")) {
    element.classList.toggle(name, element.dataset.ids.split(" ").some((id) => wanted.has(id)));
  }
}
