// Keeps the page in step with its address and with the queue.

import { keepingPlace } from "./anchor.js";
import { drawAnswers } from "./answers.js";
import { drawAxis } from "./axis.js";
import { suggest } from "./chooser.js";
import { orderEpics } from "./colours.js";
import { drawControls } from "./controls.js";
import { drawEpics } from "./epics.js";
import { ask, Feed } from "./feed.js";
import { drawFigures } from "./figures.js";
import { drawHeader } from "./header.js";
import { drawLanded, drawMerging } from "./landed.js";
import { drawLanes } from "./lanes.js";
import { drawLegend } from "./legend.js";
import { drawLists } from "./lists.js";
import { drawLog } from "./log.js";
import { drawNeeds } from "./needs.js";
import { amend, glide, place } from "./place.js";
import { drawTicket, shownTicket } from "./ticket.js";
import { naturally } from "./words.js";
import { drawWork } from "./work.js";

const POLL = 1000;
const OVERVIEW_AGE = 30_000; // a killed run counts as ended after a silence, with no event
const FEEDS = ["board", "overview", "timeline", "ticket", "log", "diff", "merge"];
const LISTS = ["ready", "parked", "blocked", "resting", "withheld", "affinities", "holds"];

const feeds = Object.fromEntries(
  FEEDS.map((path) => [path, new Feed(path, follow)]),
);
const { board, overview, timeline, ticket, log, diff, merge } = feeds;
let site = null;
let around = null; // what the timeline was moved to, because it lay outside the latest work
let settled = null; // the claim whose bar has been shown, or is not to be gone after
let present = 0; // the queue's time when the page was last live
let isLinked = Boolean(place().ticket); // the page was opened on a ticket, and has not moved since
let frame = null;

const part = (...names) => Object.fromEntries(["queue", ...names].map((n) => [n, place()[n]]));
const chosenClaim = () => {
  const found = shownTicket(ticket);
  return found?.claims.find(({ work }) => work.claim === found.chosen);
};
const chosenWork = () => chosenClaim()?.work;
const linkedWork = () => (chosenWork()?.claim === settled ? null : chosenWork());
const isMoved = () => Boolean(place().until || (around && timeline.data?.growing === false));
const loggedWork = () => (chosenWork()?.report.log_file ? chosenWork() : null);

// Tells each feed what to ask. It is called whenever the address or an answer may change that.
function follow() {
  pinClaim();
  board.want(part("at", "agent", ...LISTS));
  overview.want(part("needs", "looks", "done", "remarks", "epics"));
  const { branches = [], done_count: landed } = overview.data ?? {};
  merge.want(branches.length ? { ...part(), branches: branches.join(" "), landed } : null);
  ticket.want(place().ticket ? part("at", "ticket", "claim", "not") : null);
  log.want(loggedWork() && { ...part("ticket"), claim: loggedWork().claim });
  const shown = shownTicket(ticket);
  diff.want(shown?.work ? { ...part("ticket"), seen: shown.seen } : null);
  moveTimeline();
  const { since, until } = place();
  timeline.want(since || until ? part("since", "until") : { ...part(), around });

  // The board is cheap, and tells whether the others are worth fetching again.
  for (const feed of place().at ? [overview] : [overview, timeline]) {
    if (board.data && feed.data && feed.data.head !== board.data.head) feed.refresh();
  }
  draw();
}

// A list's link names only a ticket. The address then gets the attempt that was opened, so that a
// retry takes the place of neither what is being read nor what the link means.
function pinClaim() {
  if (place().claim || !chosenWork() || ticket.asked.claim) return;
  if (!isLinked) settled = chosenWork().claim;
  amend({ claim: chosenWork().claim });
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
  for (const feed of [overview, merge])
    if (performance.now() - feed.receivedAt > OVERVIEW_AGE) feed.refresh();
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
  const epicOrder = orderEpics(overview.data?.progress.parents ?? []);
  drawHeader(site, feeds, isMoved());
  drawTicket(ticket, holders, now());
  drawWork(shownTicket(ticket), diff);
  drawLog(loggedWork(), chosenClaim()?.failing, log);
  if (overview.data) {
    drawEpics(overview.data.progress);
    drawAnswers(overview.data, now());
    drawNeeds(overview.data);
    drawLanded(overview.data);
    drawMerging(merge.data, overview.data.merge_warning);
  }
  if (board.data) drawLists(board.data, holders, place().at ? Date.parse(board.data.at) : now());
  if (timeline.data) drawTimeline(holders, epicOrder);
}

function drawTimeline(holders, epicOrder) {
  const shown = range();
  drawAxis(shown);
  drawLanes(timeline.data, shown, now(), chosenWork()?.claim, epicOrder);
  drawLegend(timeline.data);
  drawFigures(timeline.data.figures);
  if (board.data)
    drawControls(timeline.data, board.data, shown, now(), overview.data?.since, isMoved());
  suggest([...new Set([...holders, ...timeline.data.bars.map((bar) => bar.agent)])]);
}

function revealBar() {
  const bar = document.querySelector(".bar[aria-current='true']");
  if (bar && overview.data && !merge.waited && linkedWork()) {
    settled = linkedWork().claim;
    bar.scrollIntoView({ block: isLinked ? "center" : "nearest" });
  }
}

addEventListener("moved", () => ((isLinked = false), follow()));
addEventListener("live", () => ((around = null), (settled = chosenWork()?.claim)));
addEventListener("acted", poll);
addEventListener("changed", draw);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL);
follow();
poll();
