// Building the page. Strings only ever become text nodes, so a ticket's text stays text.

export const byId = (id) => document.getElementById(id);

const HANDLERS = ["onclick", "onsubmit", "onkeydown", "oninput"];
const present = (children) => children.flat(Infinity).filter(Boolean);

// `spec` is "tag.class.class". Children that are false, null or empty are left out.
export function make(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  set(node, attributes);
  node.append(...present(children));
  return node;
}

// Names that start with "--" are CSS variables.
export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (HANDLERS.includes(name)) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
}

export const tag = (text, kind = "plain") => make(`span.tag.${kind}`, {}, text);

// Makes a node's children look like these, by changing the ones that it has. So focus, selection,
// typing, scrolling and a click under way all survive. Children pair up by `data-key`, or in order.
export function show(node, ...children) {
  const wanted = present(children).map((each) => (each.nodeType ? each : new Text(each)));
  const unused = Map.groupBy(node.childNodes, identity);
  const nodes = wanted.map((each) => update(unused.get(identity(each))?.shift(), each));
  for (const rest of unused.values()) for (const child of rest) child.remove();

  const focused = document.activeElement;
  let next = node.firstChild;
  for (const child of nodes) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function update(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // `open` is the reader's
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  if (old.nodeName === "TEXTAREA" && old.value !== fresh.value) old.value = fresh.value;
  show(old, [...fresh.childNodes]);
  return old;
}

// Asks for the page to be drawn again, after a change that is in neither the address nor a feed.
export const changed = () => dispatchEvent(new Event("changed"));
