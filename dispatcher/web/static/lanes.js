// A lane for each holder and a bar for each attempt.

import { colour } from "./colours.js";
import { byId, make, show } from "./dom.js";
import { badge, OUTCOMES, stageStrip } from "./outcomes.js";
import { go, place } from "./place.js";
import { clock, counted, joined, money, naturally, stamp } from "./words.js";

const MOST_WITH_STAGES = 400;
const lanes = byId("lanes");
let stop = null; // the key of the one bar that Tab reaches
let drawn = [];

export function drawLanes(timeline, range, now, chosen, epicOrder) {
  const tick = timeline.bars.some(isLive) && now;
  const inputs = [timeline, range.since, range.until, tick, chosen, epicOrder];
  if (inputs.every((each, index) => each === drawn[index])) return;
  drawn = inputs;

  const view = { range, now, chosen, titles: new Map(timeline.titles) };
  view.withStages = timeline.bars.length <= MOST_WITH_STAGES;
  const byHolder = Map.groupBy([...timeline.bars, ...timeline.blocks], (item) => item.holder);
  const built = timeline.lanes
    .toSorted(naturally)
    .map((holder) => laneNode(holder, byHolder.get(holder) ?? [], view));
  const buttons = built.flatMap((lane) => [...lane.lastChild.children]);
  const reached = buttons.find((each) => each.dataset.key === stop) ?? buttons[0];
  if (reached) reached.tabIndex = 0;
  lanes.classList.toggle("crowded", built.length > 8);
  const empty = place().since || place().until ? "in this span" : "yet";
  show(lanes, built.length ? built : make("p.quiet", {}, `Nobody has claimed a ticket ${empty}.`));
}

const isLive = (bar) => !bar.until;

// A loop's agents may work at once: each bar takes the first row that is free.
function laneNode(holder, items, view) {
  const { range, now } = view;
  const within = (time) => Math.min(range.until, Math.max(range.since, time));
  const share = (time) => (time - range.since) / (range.until - range.since);
  const freeFrom = [];
  const nodes = items.map((item) => {
    const [start, end] = [Date.parse(item.since), isLive(item) ? Infinity : Date.parse(item.until)];
    const free = freeFrom.findIndex((time) => time <= start);
    const level = free < 0 ? freeFrom.length : free;
    freeFrom[level] = end;
    const [since, until] = [within(start), within(isLive(item) ? now : end)];
    const where = { tabindex: -1, "--level": level, "--from": share(since), "--to": share(until) };
    return "claim" in item ? barNode(item, where, view, since, until) : blockNode(item, where);
  });
  return make(
    "div.lane",
    { "data-key": holder, role: "group", "aria-label": holder },
    make("span", {}, holder),
    make("div.track", { "--rows": freeFrom.length }, nodes),
  );
}

function barNode(bar, where, { chosen, titles, withStages }, since, until) {
  const cost = bar.cost_usd !== null && money(bar.cost_usd);
  const repairs = bar.repairs.length;
  const text = [
    `${bar.ticket}: ${titles.get(bar.ticket) ?? ""}`,
    `${bar.agent}, ${bar.parent ? `${bar.start} start in ${bar.parent}` : "in no epic"}`,
    `${clock(bar.since)}${bar.until ? ` to ${clock(bar.until)}` : ""}, ${OUTCOMES[bar.outcome]?.meaning ?? "under way"}`,
    joined(
      cost,
      bar.context && `context: ${bar.context}`,
      repairs > 0 && `repairs: ${bar.repairs.join(", ")}`,
    ),
  ]
    .join("\n")
    .trim();
  const attributes = {
    ...where,
    "data-key": bar.claim,
    "data-ticket": bar.ticket,
    "aria-current": bar.claim === chosen,
    "aria-label": text,
    title: text,
    "--epic": colour(bar.parent),
    onclick: () => go({ ticket: bar.ticket, claim: bar.claim }),
  };
  return make(
    `button.bar.${bar.start}.${bar.outcome ?? "working"}`,
    attributes,
    make(
      "span.label",
      {},
      make("span.id", {}, bar.ticket),
      repairs > 0 && make("span.repairs", {}, `↻${repairs}`),
      make("span.extra", {}, joined(cost, bar.context)),
    ),
    withStages && stageStrip(bar.stages, since, until),
    badge(bar.outcome),
  );
}

function blockNode(block, where) {
  const text = `${clock(block.since)}: ${counted(block.claims, "attempt")}, ${block.warm} warm, ${block.setbacks} failed or lost. Zoom in.`;
  const attributes = {
    ...where,
    "data-key": `${block.holder} ${block.since}`,
    "aria-label": text,
    title: text,
    "--warmth": block.warm / block.claims,
    onclick: () => go({ since: stamp(block.since), until: stamp(block.until) }),
  };
  return make("button.block", attributes, block.setbacks > 0 && make("i.mark.bad"));
}

// The timeline is one stop for Tab; arrow keys move within it.
lanes.addEventListener("focusin", ({ target }) => {
  if (!target.matches("button")) return;
  lanes.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  target.tabIndex = 0;
  stop = target.dataset.key;
});

lanes.addEventListener("keydown", (event) => {
  const bar = event.target;
  const lane = bar.closest(".lane");
  const distance = (other) => Math.abs(other.offsetLeft - bar.offsetLeft);
  const nearest = (other) =>
    [...(other?.querySelectorAll("button") ?? [])].sort((a, b) => distance(a) - distance(b))[0];
  const move = {
    ArrowLeft: () => bar.previousElementSibling,
    ArrowRight: () => bar.nextElementSibling,
    ArrowUp: () => nearest(lane.previousElementSibling),
    ArrowDown: () => nearest(lane.nextElementSibling),
    Home: () => bar.parentNode.firstElementChild,
    End: () => bar.parentNode.lastElementChild,
  }[event.key];
  if (!lane || !move || event.altKey || event.metaKey) return;
  event.preventDefault();
  move()?.focus();
});
