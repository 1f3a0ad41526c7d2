// The panel for one ticket: how it stands, what can be done about it, and its attempts.

import { drawAttempt } from "./attempt.js";
import { chooser } from "./chooser.js";
import { dot } from "./colours.js";
import { byId, make, show, tag } from "./dom.js";
import { ticketLines } from "./epics.js";
import { actionForm } from "./forms.js";
import { go, link, place, ticketLink } from "./place.js";
import { clock, sentence } from "./words.js";

const TONES = { done: "good", claimed: "live", parked: "bad", blocked: "ask" };
const FINISHED = ["done", "closed", "archived", "cancelled"];
const panel = byId("ticket");
const drawRival = chooser("rival", "not");
let opened = null;
let opener = null;

// What the feed holds, if that is about the ticket in the address.
export function shownTicket({ data, failure }) {
  return data && data.ticket.id === place().ticket && (!failure || failure.away) ? data : null;
}

export function drawTicket(feed, holders, now) {
  const { ticket: id } = place();
  const found = shownTicket(feed);
  panel.hidden = !id;
  if (!id) return closed();
  show(byId("ticket-heading"), found ? heading(found.ticket) : id);
  const missing = make("p", {}, feed.failure?.message ?? "Loading…");
  show(byId("ticket-body"), make("div", { "data-key": id }, found ? standing(found) : missing));
  const chosen = found?.claims.find((each) => each.work.claim === found.chosen);
  const isLater = found?.replayed && !chosen && place().claim;
  drawAttempt(found?.claims ?? [], chosen, found?.replayed ? Date.parse(found.at) : now, isLater);
  byId("rivalry").hidden = !found || Boolean(isLater);
  drawRival(holders.filter((name) => name !== chosen?.work.holder));
  show(byId("miss"), found?.miss && [tag(found.miss.reason.replaceAll("_", " ")), found.miss.text]);
  if (opened !== id) {
    opened = id;
    if (!panel.contains(document.activeElement)) opener = document.activeElement;
    panel.scrollTop = 0;
    panel.focus({ preventScroll: true });
  }
}

function closed() {
  opener?.focus({ preventScroll: true });
  opened = opener = null;
}

function heading({ id, title, status, priority, parent_id: parent, labels }) {
  return [
    make("h2", { id: "ticket-title" }, title),
    make(
      "p.tags",
      {},
      make("span.quiet", {}, id),
      tag(status, TONES[status]),
      [`P${priority}`, ...labels].map((word) => tag(word)),
      parent && [dot(parent), ticketLink(parent)],
    ),
  ];
}

function standing(found) {
  const { ticket, seen, replayed, at, standing: text, claims, children } = found;
  const isFinished = FINISHED.includes(ticket.status);
  const blockers = ticket.after.flatMap((id, index) => [index > 0 && ", ", ticketLink(id)]);
  const part = (key, ...content) => make("div", { "data-key": key }, content);
  return [
    replayed &&
      part(
        "replayed",
        make(
          "p.notice.plain",
          {},
          `As it stood at ${clock(at)}. `,
          link({ at: "" }, "See it now."),
        ),
      ),
    !isFinished && text && part("standing", make("p.cause", {}, text)),
    blockers.length > 0 && part("after", make("p.quiet", {}, "After ", blockers)),
    part(
      "notes",
      ticket.notes.map((note) =>
        make("p.note", {}, make("span.quiet", {}, `Note, ${clock(note.at)}: `), note.text),
      ),
    ),
    !replayed &&
      !found.work?.is_pending &&
      actionForm(
        "panel",
        { id: ticket.id, seen },
        actionKind(ticket, claims),
        closingWarning(ticket, children),
      ),
    ticket.body && make("details", {}, make("summary", {}, "Body"), make("pre", {}, ticket.body)),
    children.length > 0 && part("children", ticketLines(children)),
    found.more_children && part("more", make("p.quiet", {}, "For the rest, use warp list --parent.")),
  ];
}

function actionKind({ status, not_ready: obstacle, waits_for: blockers }, [last]) {
  if (FINISHED.includes(status)) return "finished";
  if (status !== "blocked") return obstacle;
  if (last?.work.outcome === "asked" && !blockers.length)
    return last.work.report.approval ? "approval" : "question";
  return blockers.length ? null : "blocked";
}

function closingWarning({ claimed_by: agent }, children) {
  const effects = [
    agent && `that ends the work of ${agent} on it`,
    children.some((child) => !child.finished) && "its unfinished tickets are withheld",
    "whatever waits for it may start",
  ];
  return `${sentence(effects.filter(Boolean).join(", and "))}.`;
}

const close = () => go({ ticket: "", claim: "", not: "" });
byId("close").onclick = close;
addEventListener("keydown", ({ key, target }) => {
  const isTyping = target.matches?.("textarea") && target.value;
  if (key === "Escape" && !panel.hidden && !isTyping) close();
});
