// Names in the data are users' text: they enter the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("chunk").namespaceURI, tag), attributes, children);

const rounded = (number) => String(Number(number.toPrecision(number >= 1000 ? 4 : 3)));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${rounded(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function timeText(us) {
  if (us === 0) return "0";
  return us >= 1e6 ? `${rounded(us / 1e6)} s` : us >= 1e3 ? `${rounded(us / 1e3)} ms` : `${rounded(us)} µs`;
}

const legendKey = (style, name) => html("span", {}, html("i", {class: style}), name);

// A row of buttons, of which one is pressed. `choose` gets its index.
function offer(row, names, choose, first = 0) {
  const buttons = names.map((name) => html("button", {}, name));
  const press = (index) => {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
    choose(index);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => press(index)));
  row.replaceChildren(...buttons);
  press(first);
}
