// The tickets that are stuck until a person acts, each with the means to act.

import { byId, make, show, tag } from "./dom.js";
import { actionForm, hasDraft } from "./forms.js";
import { logLink } from "./log.js";
import { moreButton, ticketLink } from "./place.js";
import { clock, counted, number, sentence } from "./words.js";

const LINES = 6;

export const KINDS = {
  approval: { name: "awaits approval", tone: "ask", counted: (n) => `${number(n)} to approve` },
  question: { name: "question", tone: "ask", counted: (n) => counted(n, "question") },
  parked: { name: "parked", tone: "bad", counted: (n) => `${number(n)} parked` },
  close: { name: "needs closing", tone: "plain", counted: (n) => `${number(n)} to close` },
  stuck: { name: "cannot open", tone: "bad", counted: (n) => `${number(n)} stuck` },
  blocked: { name: "blocked", tone: "plain", counted: (n) => `${number(n)} blocked` },
  follow_up: { name: "follow-up", tone: "plain", counted: (n) => counted(n, "follow-up") },
  branch: { name: "failing branch", tone: "bad", counted: (n) => `${number(n)} failing` },
  run: { name: "run", tone: "bad", counted: (n) => counted(n, "run problem") },
  budget: { name: "budget spent", tone: "plain", counted: (n) => counted(n, "spent budget") },
  missing: { name: "missing", tone: "bad", counted: (n) => `${number(n)} missing` },
  rejected: { name: "rejected", tone: "plain", counted: (n) => `${number(n)} to undo` },
  plan: { name: "plan edited", tone: "plain", counted: (n) => counted(n, "plan edit") },
};
const WITHOUT_FORM = ["branch", "run", "budget", "rejected"];
const WITH_COMMAND = ["stuck", "missing"];
let shown = [];

const keyOf = ({ need }) => `${need.kind} ${need.id ?? `${need.title} ${need.text}`}`;
const formOf = ({ kind }) => (kind === "plan" ? "plan" : "need");

// A card that is being typed in stays, even if the server lists it no more.
export function drawNeeds({ needs, need_count: count, most_counted: most }) {
  const isListed = (need) =>
    needs.some((each) => each.need.id === need.id && formOf(each.need) === formOf(need));
  const kept = shown.filter(({ need }) => hasDraft(formOf(need), need.id) && !isListed(need));
  const hasMore = count > needs.length;
  shown = [...needs, ...kept];
  byId("needs-section").hidden = shown.length === 0;
  show(
    byId("needs"),
    shown.map((each) => needCard(each, most, !hasMore && kept.includes(each))),
  );
  show(byId("more-needs"), hasMore && moreButton("needs"));
}

function needCard(card, most, isPast) {
  const { kind, id, title, at, text, body, output, log_file: log, waiting } = card.need;
  const { name, tone } = KINDS[kind];
  const hasForm = id && !WITHOUT_FORM.includes(kind);
  const behind = `${waiting < most ? "" : "at least "}${counted(waiting, "ticket")}`;
  const lines = kind === "parked" && output.trimEnd().split("\n").slice(-LINES).join("\n");
  const warning = waiting ? `That frees ${behind} to start without it.` : "";
  const commands = [card.need.command, card.need.alternative].filter(Boolean).join("\nor\n");
  return make(
    `li.card.need.${tone}`,
    { "data-key": keyOf(card), "data-ticket": id ?? undefined },
    make("h3", {}, tag(name, tone), id && ticketLink(id), make("span", {}, title)),
    make("p.cause", {}, kind === "question" ? text : sentence(text)),
    lines && make("pre", {}, lines),
    body && make("pre", {}, body),
    kind === "approval" && make("p", {}, ticketLink(id, "Read its diff, and approve it there")),
    (!hasForm || WITH_COMMAND.includes(kind)) && commands && make("pre", {}, commands),
    make(
      "p.quiet",
      {},
      waiting > 0 && [make("b.behind", {}, `Holds up ${behind}`), " · "],
      `since ${clock(at)}`,
      log && [" · ", logLink(id)],
    ),
    isPast && make("p.wait", {}, "This no longer needs you. It stays until you clear your text."),
    hasForm && actionForm(formOf(card.need), { id, ...card }, kind, warning),
  );
}
