// Moving through time: the span of the timeline, and the slider that replays within it.

import { byId, set, show } from "./dom.js";
import { glide, go, link, place } from "./place.js";
import { clock, counted, number, sentence, stamp } from "./words.js";

const SHORTEST = 50;
const slider = byId("slider");
const spans = byId("spans").children;
let view = null;

export function drawControls(timeline, board, range, now, nightSince, isMoved) {
  view = { timeline, board, range, now };
  const { at, since = "", until } = place();
  const shareOf = (time) =>
    Math.min(1, Math.max(0, (time - range.since) / (range.until - range.since)));
  const moment = at ? momentOf(at, board) : now;
  slider.value = Math.round(shareOf(moment) * slider.max);
  set(slider, { "aria-valuetext": at ? clock(moment) : "live" });
  byId("future").hidden = !at;
  set(byId("future"), { "--from": shareOf(moment) });
  byId("now").hidden = now <= range.since || now >= range.until;
  set(byId("now"), { "--from": shareOf(now) });
  const then = `${board.events ? clock(board.at) : "the start"}, event ${number(board.events)} of ${number(board.head)}`;
  show(byId("moment"), at ? sentence(then) : counted(board.head, "event"));
  show(
    byId("as-of"),
    at ? `as it stood at ${then}` : "now",
    `, under the policy ${board.settings.policy}`,
    at && board.paused && ", paused",
  );
  set(byId("live"), { "aria-pressed": !at && !isMoved });
  for (const button of spans)
    set(button, { "aria-pressed": !until && button.dataset.since === since });

  const blocks = timeline.blocks.length
    ? "; too many attempts for bars, so choose a block to zoom in"
    : "";
  const lanes = timeline.lanes_left_out
    ? `; ${counted(timeline.lanes_left_out, "quieter holder")} left out`
    : "";
  const end = timeline.growing && !at ? "now" : clock(range.until);
  const earlier = timeline.earlier ? `; ${counted(timeline.earlier, "earlier attempt")} not shown` : "";
  const isCut = timeline.earlier > 0 && !isMoved && !since && Date.parse(nightSince) < range.since;
  show(
    byId("covers"),
    timeline.head > 0 && `${clock(range.since)} to ${end}${blocks}${lanes}${earlier}`,
    isCut && [". ", link({ since: nightSince }, "Show the whole night")],
  );
}

// The slider's own times are known before the server has answered.
const momentOf = (at, board) =>
  Date.parse(at.endsWith("Z") ? at : board.at) || Date.parse(board.at);

slider.oninput = () => {
  if (!view) return;
  const { range, now } = view;
  const share = slider.value / slider.max;
  const time = range.since + share * (range.until - range.since);
  glide({ at: time >= now || (share === 1 && !place().until) ? "" : stamp(time) });
};

function step(by) {
  if (!view) return;
  const { at = "" } = place();
  const event = (/^\d+$/.test(at) ? Number(at) : view.board.events) + by;
  glide({ at: event > view.board.head ? "" : Math.max(0, event) });
}

byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("live").onclick = () => {
  dispatchEvent(new Event("live"));
  go(place().until ? { at: "", since: "", until: "" } : { at: "" });
};

for (const button of spans) button.onclick = () => go({ since: button.dataset.since, until: "" });

for (const button of byId("moves").children) {
  button.onclick = () => {
    if (!view) return;
    const { since, until } = view.range;
    const [shift, scale] = [Number(button.dataset.shift), Number(button.dataset.scale)];
    const closingIn = place().at && scale < 1;
    const middle = closingIn
      ? momentOf(place().at, view.board)
      : (since + until) / 2 + shift * (until - since);
    const half = Math.max(SHORTEST, (until - since) * scale) / 2;
    go({ since: stamp(middle - half), until: stamp(middle + half) });
  };
}
