// The timeline's legend: its epics, and what each fill, strip and badge means.

import { dot } from "./colours.js";
import { byId, make, show } from "./dom.js";
import { badge, OUTCOMES, STAGE_KINDS } from "./outcomes.js";
import { ticketLink } from "./place.js";

const MOST_EPICS = 10;
const STARTS = {
  warm: "warm start: its agent had just finished a ticket in this epic",
  cold: "cold start: it had not",
  no_parent: "in no epic",
};
const entry = (...parts) => make("li", {}, parts);

export function drawLegend({ bars, titles }) {
  const named = new Map(titles);
  const epics = [...new Set(bars.map((bar) => bar.parent).filter(Boolean))];
  const shown = epics.slice(-MOST_EPICS);
  const more = epics.length - shown.length;
  show(
    byId("epic-key"),
    shown.map((id) => make("li", { "data-key": id }, dot(id), ticketLink(id, named.get(id) || id))),
    more > 0 && entry(`and ${more} more`),
  );
}

const swatches = (meanings, kind) =>
  Object.entries(meanings).map(([name, text]) => entry(make(`i.${kind}.${name}`), text));
const badges = Object.entries(OUTCOMES).filter(([, outcome]) => outcome.badge);

show(
  byId("key"),
  make("ul.legend", {}, swatches(STARTS, "swatch")),
  make(
    "ul.legend",
    {},
    entry("Stages:"),
    swatches(STAGE_KINDS, "stage"),
    entry(make("b", {}, "↻2"), "sent back twice for repair"),
  ),
  make(
    "ul.legend",
    {},
    badges.map(([name, { meaning }]) => entry(badge(name), meaning)),
  ),
);
