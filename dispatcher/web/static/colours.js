// Each epic keeps one colour for as long as the page is open.

import { make } from "./dom.js";

export const PALETTE = [
  "#f0a05a",
  "#6aa5ee",
  "#4fc3a1",
  "#c792ea",
  "#f285a2",
  "#d9c04a",
  "#5cc8de",
  "#a3c962",
  "#c9a184",
  "#9d9ff5",
];
const NO_EPIC = "#9aa4b2";
const colours = new Map();

export function colour(epic) {
  if (!epic) return NO_EPIC;
  if (!colours.has(epic)) colours.set(epic, PALETTE[colours.size % PALETTE.length]);
  return colours.get(epic);
}

export const dot = (epic) => make("i.dot", { "--epic": colour(epic), title: epic ?? "no epic" });
