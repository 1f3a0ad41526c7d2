// Each epic has a colour of its own, the same in every browser.

import { make } from "./dom.js";

const NO_EPIC = "#9aa4b2";
const GOLDEN_ANGLE = 137.5; // each new hue falls in the widest gap that is left
let places = new Map();

// The server lists the epics in a fixed order, unless the queue is very large.
export function orderEpics(ids) {
  if (ids.length !== places.size || ids.some((id, index) => places.get(id) !== index))
    places = new Map(ids.map((id, index) => [id, index]));
  return places;
}

const hash = (id) => [...id].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);

export function colour(epic) {
  if (!epic) return NO_EPIC;
  const place = places.get(epic) ?? hash(epic);
  return `oklch(${[76, 68, 84][place % 3]}% 0.125 ${(60 + place * GOLDEN_ANGLE) % 360})`;
}

export const dot = (epic) => make("i.dot", { "--epic": colour(epic), title: epic ?? "no epic" });
