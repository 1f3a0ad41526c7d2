// Round times along the top of the timeline.

import { byId, make, show } from "./dom.js";
import { day, timeOfDay } from "./words.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[0.01, 0.1, 0.5, 1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];
const LABEL_WIDTH = 84;

export function drawAxis({ since, until }) {
  const axis = byId("axis");
  const width = Math.max(axis.clientWidth, LABEL_WIDTH);
  const least = ((until - since) * LABEL_WIDTH) / width;
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = new Date(since).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((since - offset) / step) * step + offset; time < until; time += step) {
    const from = (time - since) / (until - since);
    if ((1 - from) * width > LABEL_WIDTH * (step < SECOND ? 1 : 0.7)) ticks.push([from, label(time, step)]);
  }
  show(
    axis,
    ticks.map(([from, text]) => make("span", { "--from": from }, text)),
  );
}

function label(time, step) {
  const text = timeOfDay(time);
  if (step < SECOND) return `${text}.${new Date(time).toISOString().slice(20, 22)}`;
  if (step < MINUTE) return text;
  return step >= DAY || text === "00:00:00" ? day(time) : text.slice(0, 5);
}
