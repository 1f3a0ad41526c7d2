// Each epic's progress, and what waits for what.

import { meter } from "./answers.js";
import { colour, dot } from "./colours.js";
import { byId, make, show } from "./dom.js";
import { moreButton, ticketLink } from "./place.js";
import { counted, joined, money, number, shortRef } from "./words.js";

const FEW = 8; // an epic with more tickets than this keeps the finished ones folded away
const WAITS = {
  resting: "resting",
  parent_closed: "withheld",
  unfinished_children: "has subtasks",
  importing: "importing",
  epic: "epic",
};

export function drawEpics({ epics, more_epics: more }) {
  byId("epics-section").hidden = epics.length === 0;
  show(byId("epics"), epics.map(epicCard));
  show(byId("more-epics"), more && moreButton("epics"));
}

function epicCard({ id, title, status, children, finished, lines }) {
  const unlisted = children - lines.length;
  const cost = unlisted ? 0 : lines.reduce((total, line) => total + line.cost_usd, 0);
  const ended = !["open", "blocked", "claimed", null].includes(status) && status;
  return make(
    "li.card.epic",
    { "data-key": id ?? "", "--epic": colour(id) },
    make(
      "h3",
      {},
      dot(id),
      id ? ticketLink(id, title || id) : make("span", {}, "In no epic"),
      make(
        "span.quiet",
        {},
        joined(ended, `${number(finished)} of ${number(children)}`, cost > 0 && money(cost)),
      ),
    ),
    meter(children, [["own", finished]]),
    ticketLines(lines),
    unlisted > 0 && make("p.quiet", {}, `and ${counted(unlisted, "more ticket")}`),
  );
}

export function ticketLines(lines) {
  const folded = lines.length > FEW ? lines.filter((line) => line.finished) : [];
  const list = (each) => make("ul.rows.lines", {}, each.map(ticketLine));
  return [
    list(lines.filter((line) => !folded.includes(line))),
    folded.length > 0 &&
      make("details", {}, make("summary", {}, `${number(folded.length)} finished`), list(folded)),
  ];
}

function ticketLine(line) {
  const [tone, sign, ...state] = standing(line);
  return make(
    `li.${tone}`,
    { "data-key": line.id },
    make("i.sign", { "data-sign": sign }),
    ticketLink(line.id),
    make("span.grow", { title: line.title }, line.title),
    make("span.state", {}, state),
  );
}

function standing(line) {
  const { status, not_ready: obstacle, waits_for: blockers, more_blockers: more } = line;
  if (status === "done")
    return ["good", "✓", line.ref ? make("code", {}, shortRef(line.ref)) : "done"];
  if (line.finished) return ["plain", "✓", obstacle === "epic" ? "finished" : status];
  if (status === "claimed") return ["live", "●", line.stage ?? "under way"];
  if (obstacle in WAITS) return ["plain", "○", WAITS[obstacle]];
  if (status === "parked") return ["bad", "!", "parked"];
  if (line.stopped) return ["ask", "?", "blocked"];
  const named = blockers.flatMap((id, index) => [index > 0 && ", ", ticketLink(id)]);
  if (obstacle) return ["plain", "○", "waits for ", named, more > 0 && ` and ${more} more`];
  return ["plain", "○", "ready"];
}
