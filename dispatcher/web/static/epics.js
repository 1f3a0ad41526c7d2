// Each epic's progress, and what waits for what.

import { meter } from "./answers.js";
import { colour, dot } from "./colours.js";
import { byId, make, show } from "./dom.js";
import { moreButton, ticketLink, ticketName } from "./place.js";
import { counted, joined, money, number, shortRef } from "./words.js";

const FEW = 10; // an epic with more tickets than this shows the most pressing, and folds the rest
const WAITS = {
  resting: "resting",
  parent_closed: "withheld",
  unfinished_children: "has subtasks",
  importing: "importing",
  epic: "epic",
};

export function drawEpics({ epics, whole, more_epics: more }) {
  byId("epics-section").hidden = epics.length === 0;
  show(
    byId("epics"),
    epics.map((epic) => epicCard(epic, whole)),
  );
  show(byId("more-epics"), more && moreButton("epics"));
}

function epicCard({ id, title, status, children, finished, lines, cost_usd: cost }, whole) {
  const unlisted = children - lines.length;
  const ended = !["open", "blocked", "claimed", null].includes(status) && status;
  return make(
    "li.card.epic",
    { "data-key": id ?? "", "--epic": colour(id) },
    make(
      "h3",
      {},
      dot(id),
      id
        ? ticketLink(id, title || id)
        : make("span", {}, whole ? "In no epic" : "The latest in no epic"),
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
  const isActive = (line) => line.stopped || line.status === "claimed";
  const pressing = lines.filter((line) => !line.finished).sort((a, b) => isActive(b) - isActive(a));
  const shown = new Set(lines.length > FEW ? pressing.slice(0, FEW) : lines);
  const folded = lines.filter((line) => !shown.has(line));
  const finished = folded.filter((line) => line.finished).length;
  const summary = joined(
    finished > 0 && `${number(finished)} finished`,
    folded.length > finished && `${number(folded.length - finished)} more to do`,
  );
  const list = (each) => make("ul.rows.lines", {}, each.map(ticketLine));
  return [
    list(lines.filter((line) => shown.has(line))),
    summary && make("details", {}, make("summary", {}, summary), list(folded)),
  ];
}

function ticketLine(line) {
  const [tone, sign, ...state] = standing(line);
  return make(
    `li.${tone}`,
    { "data-key": line.id },
    make("i.sign", { "data-sign": sign }),
    ticketName(line.id, line.title),
    make("span.state", {}, state),
  );
}

function standing(line) {
  const { status, not_ready: obstacle, waits_for: blockers, more_blockers: more } = line;
  if (status === "done")
    return ["good", "✓", line.ref ? make("code", {}, shortRef(line.ref)) : "done"];
  if (line.finished) return ["plain", "✓", obstacle === "epic" ? "finished" : status];
  if (status === "claimed") return ["live", "●", line.stage ? `${line.stage} stage` : "under way"];
  if (obstacle in WAITS) return ["plain", "○", WAITS[obstacle]];
  if (status === "parked") return ["bad", "!", "parked"];
  if (line.stopped) return ["ask", "?", "blocked"];
  const named = blockers.flatMap((id, index) => [index > 0 && ", ", ticketLink(id)]);
  if (obstacle) return ["plain", "○", "waits for ", named, more > 0 && ` and ${more} more`];
  return ["plain", "○", "ready"];
}
