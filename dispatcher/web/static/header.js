// Which queue this is, whether the page is live, and whatever is amiss. It stays in view.

import { act, actionButton, lastAction } from "./actions.js";
import { byId, make, show } from "./dom.js";
import { go, link, place } from "./place.js";
import { counted, duration } from "./words.js";

const SLOW = 700;
const BEHIND = 3000;
const AFRESH = { at: "", since: "", until: "", agent: "", claim: "" };

export function drawHeader(site, { board, overview, timeline }, isMoved) {
  const { queue = site?.queues[0] } = place();
  const needs = overview.data?.need_count;
  document.title = `${needs ? `(${needs}) ` : ""}${queue ? `${queue} · ` : ""}warp`;
  show(byId("note"), site?.note);
  show(
    byId("queues"),
    site?.queues.map((name) => queueButton(name, queue)),
  );
  show(byId("switch"), board.data && pauseButton(board.data.paused_now));

  const feeds = [board, overview, timeline];
  const failure = feeds.find((feed) => feed.failure)?.failure;
  const waited = Math.max(...feeds.map((feed) => feed.waited));
  const [kind, state] = pulse(board, failure, waited, isMoved);
  byId("pulse").className = `pulse ${kind}`;
  show(byId("pulse"), state);
  document.body.classList.toggle("stale", kind === "away");
  show(byId("notices"), failure ? failed(failure) : troubles(board.data, overview.data), acted());
}

function pulse(board, failure, waited, isMoved) {
  if (failure) return failure.error && !failure.away ? ["behind", "Bad link"] : ["away", "Away"];
  if (!board.data) return ["loading", "Loading…"];
  if (place().at) return waited > SLOW ? ["loading", "Reading the log…"] : ["replay", "Replay"];
  if (isMoved) return ["replay", "Earlier span"];
  return waited > BEHIND
    ? ["behind", `Behind by ${Math.floor(waited / 1000)} s`]
    : ["live", "Live"];
}

function queueButton(name, shown) {
  const onclick = () => go({ queue: name, at: "", claim: "" });
  return make("button", { "aria-pressed": name === shown, title: `Queue ${name}`, onclick }, name);
}

function pauseButton(paused) {
  const onclick = () =>
    paused ? act({ action: "resume" }, "Resumed.") : act({ action: "pause" }, "Paused.");
  const title = "While the queue is paused nothing new is claimed; work under way goes on";
  const [spec, text] = paused ? ["button.primary", "Resume"] : ["button", "Pause"];
  return actionButton(spec, text, onclick, { title, "data-key": "switch" });
}

const notice = (kind, ...text) => make(`p.notice.${kind}`, {}, text);

function failed({ error, message, hint, away }) {
  const next = away
    ? "This page keeps trying."
    : error && link(error === "unknown_queue" ? { queue: "" } : AFRESH, "Go to the present.");
  return notice("bad", `${message} ${hint} `, next);
}

function troubles(board, overview) {
  if (!board) return [];
  const { running, lag_seconds: lag } = board.projector;
  return [
    !running &&
      notice(
        "bad",
        "No projector is running, so agents get no answers. Start one with warp serve.",
      ),
    running &&
      lag > 5 &&
      notice("bad", `Requests are waiting ${duration(lag * 1000)} for the projector.`),
    board.paused_now &&
      notice("plain", "The queue is paused: work under way goes on, and nothing new is claimed."),
    awaitsARun(board, overview) &&
      notice(
        "plain",
        `Ready, with no run going: ${counted(board.counts.ready, "ticket")}. Start warp run again.`,
      ),
    board.head === 0 &&
      notice(
        "plain",
        "This queue is empty. Add tickets with warp add or warp import, and they appear here.",
      ),
  ];
}

// A queue that has had no run is worked by agents that ask for themselves. If the last run could
// not go on, its own card says what to do first.
function awaitsARun({ counts, paused_now: paused }, overview) {
  const hasEnded = overview?.runs.length > 0 && overview.runs.every((run) => run.status.ended_at);
  const isStopped = overview?.needs.some(({ need }) => ["branch", "budget"].includes(need.kind));
  return hasEnded && !isStopped && !place().at && !paused && counts.ready > 0 && !counts.claimed;
}

function acted() {
  const action = lastAction();
  return action && notice(action.tone, action.text);
}

byId("find").onsubmit = (event) => {
  event.preventDefault();
  go({ ticket: event.target.elements.ticket.value.trim(), claim: "" });
};

new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--top", `${target.offsetHeight}px`),
).observe(byId("top"));
