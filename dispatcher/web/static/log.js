// The chosen attempt's log, as it grows.

import { byId, make, show } from "./dom.js";
import { link, place, query } from "./place.js";

const box = byId("log");
let shownFor = null;
let sought = false;

export function logLink(ticket) {
  return link({ ticket, claim: "" }, "Read its log", { onclick: () => void (sought = true) });
}

// `work` is the attempt, if it has a log.
export function drawLog(work, { data, failure }) {
  byId("log-section").hidden = !work;
  if (!work) return (shownFor = null);
  const log = data?.claim === work.claim && !failure ? data : null;
  const address = `log.txt?${query({ queue: place().queue, ticket: work.ticket, claim: work.claim })}`;
  show(
    byId("log-links"),
    log &&
      make(
        "a",
        { href: address, target: "_blank" },
        log.left_out ? "This is its end. Open all of it" : "Open as text",
      ),
  );
  show(byId("no-log"), failure && `${failure.message} ${failure.hint}`);
  box.hidden = !log;
  if (log) follow(log, work.claim);
  if (sought && (log || failure)) {
    sought = false;
    byId("log-section").scrollIntoView({ block: "nearest" });
  }
}

// A reader who has scrolled up keeps their place, even if the log's start is being cut away.
function follow(log, claim) {
  const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
  const follows = isAtEnd || shownFor !== claim;
  if (follows || log.text.startsWith(box.textContent)) show(box, log.text);
  if (follows) box.scrollTop = box.scrollHeight;
  shownFor = claim;
}
