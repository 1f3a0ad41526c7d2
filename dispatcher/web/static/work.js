// A ticket's work in its panel: where its commit is, its diff, and the means to reject or approve it.

import { byId, make, show } from "./dom.js";
import { approveForm, rejectForm } from "./forms.js";
import { counted, number, shortRef } from "./words.js";

const LINES = { "+": "added", "-": "removed", "@": "hunk" };
let drawn = null;

// `found` is the panel's answer, and `feed` holds the diff.
export function drawWork(found, feed) {
  const work = found?.work;
  byId("work").hidden = !work;
  if (!work) return;
  const ticket = { id: found.ticket.id, seen: found.seen };
  const diff = feed.data?.seen === found.seen && feed.data.id === ticket.id ? feed.data : null;
  const { failure } = feed;
  show(
    byId("work-head"),
    make("h3", {}, "What it changed"),
    work.lines.map((line) => make("p.cause", {}, line)),
    make(
      "p.quiet",
      { "data-key": "size" },
      diff ? heading(diff) : failure ? `${failure.message} ${failure.hint}` : "Reading the diff…",
    ),
  );
  if (diff !== drawn) show(byId("diff"), diff && files(diff));
  drawn = diff;
  show(
    byId("work-actions"),
    diff?.is_cut &&
      make("p.wait", {}, "Only the start is shown. For all of it: ", make("code", {}, diff.command)),
    // Not before the diff, whose arrival would move the buttons from under a click.
    work.can_reject && (diff || failure) && rejectForm(ticket, work.what_follows),
    work.can_approve && diff?.digest && approveForm(ticket, diff.digest, work.what_follows),
  );
}

const sizeOf = ({ files, added, removed }) =>
  `${counted(files, "file")}, +${number(added)} -${number(removed)}`;

const heading = ({ kind, commit, size }) => [
  kind === "kept" ? "Kept, and not landed: " : "Commit ",
  make("code", { title: commit }, shortRef(commit)),
  ` · ${sizeOf(size)}`,
];

// No line of a file can pass for a heading, since git puts a sign or a space before each.
function files({ commit, diff }) {
  return diff
    .split(/^(?=diff --git )/m)
    .filter(Boolean)
    .map((text, index) => {
      const [first, ...rest] = text.replace(/\n$/, "").split("\n");
      const start = rest.findIndex((line) => line.startsWith("@@"));
      const head = start < 0 ? rest : rest.slice(0, start);
      const notes = head.filter((line) => !/^(index|---|\+\+\+) /.test(line));
      const name = /^diff --git a\/(.*) b\/\1$/.exec(first)?.[1] ?? first.slice(11);
      const lines = rest.slice(head.length);
      return make(
        "details",
        { open: "", "data-key": `${commit} ${index}` },
        make("summary", {}, name),
        make("pre", {}, notes.map((line) => make("span.hunk", {}, line)), runs(lines)),
      );
    });
}

// Neighbouring lines of one kind share a node, so that a large diff stays quick.
function runs(lines) {
  const found = [];
  for (const line of lines) {
    const kind = LINES[line[0]] ?? "same";
    if (found.at(-1)?.kind === kind) found.at(-1).lines.push(line);
    else found.push({ kind, lines: [line] });
  }
  return found.map(({ kind, lines }) => make(`span.${kind}`, {}, lines.join("\n")));
}
