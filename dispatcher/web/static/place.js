// What is being looked at is kept in the address, so that any view can be shared as a link.

import { make } from "./dom.js";

const SETTLE = 150;
const ROWS = 10;
const MOST_ROWS = 2000;
const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let current = addressed();
let writing = null;

export const place = () => current;

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));
}

const address = (changes) => `#${query({ ...current, ...changes })}`;

export function go(changes) {
  if (address(changes) !== location.hash) history.pushState(null, "", address(changes));
  arrive(addressed());
}

// For a stream of small moves. Back skips them, and browsers ration writes to the address.
export function glide(changes) {
  arrive(Object.fromEntries(query({ ...current, ...changes })));
  writing = setTimeout(() => history.replaceState(null, "", address({})), SETTLE);
}

// Makes the address say more exactly what is shown already.
export function amend(changes) {
  history.replaceState(null, "", address(changes));
  current = addressed();
}

function arrive(next) {
  clearTimeout(writing);
  current = next;
  // A link changes only its own part of the place, so each is renewed when the rest moves.
  for (const each of document.querySelectorAll("a[data-to]")) {
    each.href = address(JSON.parse(each.dataset.to));
  }
  dispatchEvent(new Event("moved"));
}

addEventListener("hashchange", () => arrive(addressed()));

export function link(changes, text, attributes = {}) {
  const target = { href: address(changes), "data-to": JSON.stringify(changes) };
  return make("a", { ...attributes, ...target }, text);
}

export const ticketLink = (id, text = id) => link({ ticket: id, claim: "" }, text, { title: id });

const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

// A row's id and title. A checklist's id only repeats its title, and would crowd that out.
export function ticketName(id, title) {
  const stretched = (text) => make("span.grow", { title }, text);
  const repeats = id.includes("-") && letters(title).startsWith(letters(id));
  return repeats ? stretched(ticketLink(id, title)) : [ticketLink(id), stretched(title)];
}

// The address holds the length of each list that has been made longer, under the list's name.
export function moreButton(name) {
  const rows = Number(current[name]) || ROWS;
  if (rows >= MOST_ROWS) return make("span.quiet", {}, "For the rest, use warp list.");
  return make("button.more", { onclick: () => glide({ [name]: rows * 3 }) }, "Show more");
}
