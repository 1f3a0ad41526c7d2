// The lists under the timeline, which the slider replays.

import { isPointedAt } from "./anchor.js";
import { chooser } from "./chooser.js";
import { colour, dot } from "./colours.js";
import { byId, make, show, tag } from "./dom.js";
import { link, moreButton, ticketLink, ticketName } from "./place.js";
import { duration, number, timeOfDay } from "./words.js";

const drawViewer = chooser("viewer", "agent");

// `now` is the time of the moment shown, which runs on between answers.
export function drawLists(board, holders, now) {
  const { counts, settings, waiting, unknown_agent: stranger } = board;
  drawViewer(holders);
  show(
    byId("stranger"),
    stranger &&
      `Nobody called ${stranger} has claimed a ticket here. This is what a newcomer sees.`,
  );
  list("ready", board.ready, counts.ready, "Nothing is ready.", (each) => readyRow(each, now));
  list("parked", waiting.parked, counts.parked, "Nothing has failed too often.", waitingRow);
  list("blocked", waiting.blocked, counts.blocked, "Nothing is blocked.", waitingRow);
  list("resting", waiting.resting, null, "Nothing is waiting to be tried again.", waitingRow);
  list(
    "withheld",
    waiting.withheld,
    counts.withheld,
    "Nothing is under a closed parent.",
    waitingRow,
  );
  list(
    "affinities",
    unexpired(board.affinities, "expires_at", now),
    null,
    "Nobody is warm.",
    (each) => affinityRow(each, settings, now),
  );
  list("holds", unexpired(board.holds, "until", now), null, "No ticket is held.", (each) =>
    holdRow(each, settings, now),
  );
  drawLatest(board.latest);
}

function unexpired({ rows, more }, end, now) {
  return { rows: rows.filter((row) => Date.parse(row[end]) > now), more };
}

function list(id, { rows, more }, total, empty, row) {
  show(
    byId(`${id}-count`),
    total === null ? `${number(rows.length)}${more ? "+" : ""}` : number(total),
  );
  show(
    byId(id),
    rows.length ? rows.map(row) : make("li.quiet", {}, empty),
    more && make("li", { "data-key": " more" }, moreButton(id)),
  );
}

const row = (key, ...parts) => make("li", { "data-key": key }, parts);

function countdown(until, whole, tint, now) {
  const left = Date.parse(until) - now;
  const meter = make("span.meter", { "--epic": tint }, make("i.own", { "--share": left / whole }));
  return make("span.countdown", {}, meter, make("span", {}, duration(left)));
}

function readyRow(ticket, now) {
  return row(
    ticket.id,
    dot(ticket.parent_id),
    ticketName(ticket.id, ticket.title),
    ticket.urgent && tag("urgent", "bad"),
    ticket.warm && tag("warm", "ask"),
    Date.parse(ticket.held_until) > now && tag(`held for ${ticket.held_by}`, "live"),
    tag(`P${ticket.priority}`),
  );
}

function affinityRow({ agent_id: holder, parent_id: epic, expires_at: until }, { ttl }, now) {
  const who = make("span.who", {}, make("b", {}, holder), " in ", ticketLink(epic));
  return row(`${holder} ${epic}`, dot(epic), who, countdown(until, ttl, colour(epic), now));
}

function holdRow({ id, held_by: holder, until }, { hold }, now) {
  const who = make("span.who", {}, ticketLink(id), " for ", make("b", {}, holder));
  return row(id, who, countdown(until, hold, "var(--accent)", now));
}

function waitingRow({ id, title, reason }) {
  return row(id, ticketName(id, title), make("span.below.quiet", {}, reason));
}

// Every event pushes the rest down, so the list stands still while it is being pointed at.
function drawLatest(events) {
  const node = byId("latest");
  const held = node.matches(":has(:focus-visible)") || isPointedAt(node);
  show(byId("latest-count"), held && "held still for you");
  if (held && node.children.length) return;
  show(
    node,
    events.length ? events.map(eventRow) : make("li.quiet", {}, "Nothing has happened yet."),
  );
}

export function eventRow({ event, at, text }) {
  const time = link({ at: event }, timeOfDay(at), { title: `Replay to event ${event}` });
  return row(event, time, make("span", {}, text));
}
