// The chosen attempt's log, as it grows.

import { byId, make, show } from "./dom.js";
import { link, place, query } from "./place.js";

const FAILING_LENGTH = 300; // the server cuts a failing line here
const box = byId("log");
let shownFor = null;
let sought = false;

export function logLink(ticket) {
  return link({ ticket, claim: "" }, "Read its log", { onclick: () => void (sought = true) });
}

// The text, with each of the `failing` lines marked.
export function marked(text, failing) {
  const parts = [""];
  for (const line of text.split(/(?<=\n)/)) {
    if (failing.includes(line.trim().slice(0, FAILING_LENGTH))) parts.push(make("mark", {}, line), "");
    else parts[parts.length - 1] += line;
  }
  return parts;
}

// `work` is the attempt, if it has a log.
export function drawLog(work, failing, { data, failure }) {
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
  if (log) follow(log, work.claim, failing);
  if (sought && (log || failure)) {
    sought = false;
    byId("log-section").scrollIntoView({ block: "nearest" });
  }
}

// A reader who has scrolled up or selected text keeps that, even as the log's start is cut away.
function follow(log, claim, failing) {
  const isNew = shownFor !== claim;
  const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(box, true);
  shownFor = claim;
  if (isSelected && !isNew) return;
  if (isAtEnd || isNew || log.text.startsWith(box.textContent)) show(box, marked(log.text, failing));
  if (isAtEnd || isNew) box.scrollTop = box.scrollHeight;
}
