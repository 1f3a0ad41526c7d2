// A ticket's work in its panel: where its commit is, and the means to reject it.

import { byId, make, show } from "./dom.js";
import { rejectForm } from "./forms.js";

export function drawWork(found) {
  const work = found?.work;
  byId("work").hidden = !work?.lines.length;
  if (!work) return;
  const ticket = { id: found.ticket.id, seen: found.seen };
  show(
    byId("work-head"),
    make("h3", {}, "Its work"),
    work.lines.map((line) => make("p.cause", {}, line)),
  );
  show(byId("work-actions"), work.can_reject && rejectForm(ticket, work.who_reverts));
}
