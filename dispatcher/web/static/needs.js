// The tickets that are stuck until a person acts, each with the means to act.

import { actionForm } from "./actions.js";
import { byId, make, show, tag } from "./dom.js";
import { logLink } from "./log.js";
import { moreButton, ticketLink } from "./place.js";
import { clock, counted, number, sentence } from "./words.js";

const LINES = 6;

export const KINDS = {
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
const WITHOUT_FORM = ["branch", "run", "budget", "missing", "rejected", "plan"];

export function drawNeeds({ needs, need_count: count, most_counted: most }) {
  byId("needs-section").hidden = count === 0;
  show(
    byId("needs"),
    needs.map(([need, status]) => needCard(need, status, most)),
  );
  show(byId("more-needs"), count > needs.length && moreButton("needs"));
}

function needCard(
  { kind, id, title, at, text, output, log_file: log, waiting, command },
  status,
  most,
) {
  const { name, tone } = KINDS[kind];
  const hasForm = !WITHOUT_FORM.includes(kind);
  const behind = `${waiting < most ? "" : "at least "}${counted(waiting, "ticket")}`;
  const lines = kind === "parked" && output.trimEnd().split("\n").slice(-LINES).join("\n");
  const warning = waiting ? `That frees ${behind} to start without it.` : "";
  return make(
    `li.card.need.${tone}`,
    { "data-key": hasForm ? id : `${kind} ${id ?? title} ${text}` },
    make("h3", {}, tag(name, tone), id && ticketLink(id), make("span", {}, title)),
    make("p.cause", {}, kind === "question" ? text : sentence(text)),
    lines && make("pre", {}, lines),
    (kind === "stuck" || !hasForm) && command && make("pre", {}, command),
    make(
      "p.quiet",
      {},
      waiting > 0 && [make("b.behind", {}, `Holds up ${behind}`), " · "],
      `since ${clock(at)}`,
      log && [" · ", logLink(id)],
    ),
    hasForm && actionForm("need", { id, status }, kind, warning),
  );
}
