// Keeps the page in step with its address and with the queue.

import { keepingPlace } from "./anchor.js";
import { drawAnswers } from "./answers.js";
import { drawAxis } from "./axis.js";
import { suggest } from "./chooser.js";
import { drawControls } from "./controls.js";
import { drawEpics } from "./epics.js";
import { ask, Feed } from "./feed.js";
import { drawFigures } from "./figures.js";
import { drawHeader } from "./header.js";
import { drawLanes } from "./lanes.js";
import { drawLegend } from "./legend.js";
import { drawLists } from "./lists.js";
import { drawLog } from "./log.js";
import { drawNeeds } from "./needs.js";
import { glide, place } from "./place.js";
import { drawTicket, shownTicket } from "./ticket.js";
import { naturally } from "./words.js";
import { drawWork } from "./work.js";

const POLL = 1000;
const OVERVIEW_AGE = 30_000; // a killed run counts as ended after a silence, with no event
const LISTS = ["ready", "parked", "blocked", "resting", "withheld", "affinities", "holds"];

const feeds = Object.fromEntries(
  ["board", "overview", "timeline", "ticket", "log", "diff"].map((path) => [
    path,
    new Feed(path, follow),
  ]),
);
const { board, overview, timeline, ticket, log, diff } = feeds;
let site = null;
let around = null; // what the timeline was moved to, because it lay outside the latest work
let revealed = null; // the claim whose bar was last scrolled into view
let present = 0; // the queue's time when the page was last live
let isLinked = Boolean(place().ticket); // the page was opened on a ticket, and has not moved since
let frame = null;

const part = (...names) => Object.fromEntries(["queue", ...names].map((n) => [n, place()[n]]));
const chosenWork = () => {
  const found = shownTicket(ticket);
  return found?.claims.find(({ work }) => work.claim === found.chosen)?.work;
};
const linkedWork = () => (place().claim || isLinked ? chosenWork() : null);
const loggedWork = () => (chosenWork()?.report.log_file ? chosenWork() : null);

// Tells each feed what to ask. It is called whenever the address or an answer may change that.
function follow() {
  board.want(part("at", "agent", ...LISTS));
  overview.want(part("needs", "epics"));
  ticket.want(place().ticket ? part("at", "ticket", "claim", "not") : null);
  log.want(loggedWork() && { ...part("ticket"), claim: loggedWork().claim });
  moveTimeline();
  const { since, until } = place();
  timeline.want(since || until ? part("since", "until") : { ...part(), around });

  // The board is cheap, and tells whether the others are worth fetching again.
  for (const feed of place().at ? [overview] : [overview, timeline]) {
    if (board.data && feed.data && feed.data.head !== board.data.head) feed.refresh();
  }
  draw();
}

function moveTimeline() {
  const moment = place().at ? board.data?.at : linkedWork()?.started_at;
  if (!place().at && !place().ticket) around = null;
  if (!moment || !timeline.data || board.waited) return;
  const [time, { since, until }] = [Date.parse(moment), range()];
  if (time >= since && time <= until) return;
  around = moment;
  // A shared link may hold a span, such as the last hour, that its claim has since left.
  const hasSpan = place().since || place().until;
  if (isLinked && hasSpan && !place().at)
    glide({ since: "", until: "", claim: linkedWork().claim });
}

function poll() {
  if (document.hidden) return;
  for (const feed of [board, ticket, log]) feed.refresh();
  for (const feed of [overview, timeline, diff])
    if (feed.failure?.away || board.failure) feed.refresh();
  if (performance.now() - overview.receivedAt > OVERVIEW_AGE) overview.refresh();
  if (!site) ask("site").then(({ data }) => data && ((site = data), draw()));
  draw();
}

function now() {
  const elapsed = board.failure ? 0 : performance.now() - board.receivedAt;
  return board.data ? Date.parse(board.data.now_at) + elapsed : Date.now();
}

// A replay stops the timeline from growing, so that the slider's scale stands still.
function range() {
  const { since, until, growing } = timeline.data;
  if (!place().at && board.data) present = now();
  return { since: Date.parse(since), until: Math.max(Date.parse(until), growing ? present : 0) };
}

function draw() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    keepingPlace(drawPage);
    revealBar();
  });
}

function drawPage() {
  const warm = board.data?.affinities.rows.map((each) => each.agent_id) ?? [];
  const holders = [...new Set([...(timeline.data?.lanes ?? []), ...warm])].sort(naturally);
  drawHeader(site, feeds);
  drawTicket(ticket, holders, now());
  drawWork(shownTicket(ticket), diff);
  drawLog(loggedWork(), log);
  if (overview.data) {
    drawEpics(overview.data.progress);
    drawAnswers(overview.data, now());
    drawNeeds(overview.data);
  }
  if (board.data) drawLists(board.data, holders, place().at ? Date.parse(board.data.at) : now());
  if (timeline.data) drawTimeline(holders);
}

function drawTimeline(holders) {
  const shown = range();
  drawAxis(shown);
  drawLanes(timeline.data, shown, now(), chosenWork()?.claim);
  drawLegend(timeline.data);
  drawFigures(timeline.data.figures);
  if (board.data) drawControls(timeline.data, board.data, shown, now());
  suggest([...new Set([...holders, ...timeline.data.bars.map((bar) => bar.agent)])]);
}

function revealBar() {
  const bar = document.querySelector(".bar[aria-current='true']");
  if (bar && overview.data && linkedWork() && revealed !== bar.dataset.key) {
    revealed = bar.dataset.key;
    bar.scrollIntoView({ block: isLinked ? "center" : "nearest" });
  }
}

addEventListener("moved", () => ((isLinked = false), follow()));
addEventListener("acted", poll);
addEventListener("changed", draw);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL);
follow();
poll();
