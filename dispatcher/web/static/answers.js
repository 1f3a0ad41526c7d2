// The three cards at the top: what is done, what needs a person, and what it cost.

import { byId, make, show } from "./dom.js";
import { KINDS } from "./needs.js";
import { clock, counted, duration, joined, money, number } from "./words.js";

const CLOSED = ["closed", "archived", "cancelled"];

export function drawAnswers(overview, now) {
  show(byId("period"), overview.head > 0 && overview.period);
  show(byId("partial"), overview.warning);
  show(byId("answers"), done(overview), needed(overview), cost(overview, now));
}

function card(id, title, [value, scope], ...details) {
  return make(
    "section.card.answer",
    { id, "aria-label": title },
    make("h2", {}, title),
    make("p.value", {}, make("strong", {}, value), " ", scope && make("span", {}, scope)),
    details,
  );
}

// `parts` are [tone, amount].
export function meter(whole, parts) {
  const bars = parts.map(([tone, amount]) =>
    make(`i.${tone}`, { "--share": amount / (whole || 1) }),
  );
  return make("span.meter", {}, bars);
}

function done({ progress, done_count: count, failed_count: failed }) {
  const { counts, whole, finished_elsewhere: earlier } = progress;
  const sum = (...statuses) => statuses.reduce((total, status) => total + (counts[status] ?? 0), 0);
  const parts = [
    ["good", sum("done"), ""],
    ["plain", sum(...CLOSED), "closed"],
    ["live", sum("claimed"), "under way"],
    ["bad", sum("parked"), "parked"],
    ["ask", sum("blocked"), "blocked"],
    ["none", sum("open"), "open"],
  ];
  const all = parts.reduce((total, [, count]) => total + count, 0);
  const queue = `${number(sum("done"))} of ${counted(all, "ticket")}${whole ? "" : " and epics"} done`;
  const rest = parts.map(([, count, name]) => name && count > 0 && `${number(count)} ${name}`);
  return card(
    "done",
    "Done",
    [number(count), failed > 0 && `and ${counted(failed, "failed attempt")}`],
    meter(all, parts),
    make("p.quiet", {}, `The whole queue: ${joined(queue, rest)}`),
    earlier > 0 && make("p.quiet", {}, `Not counted: ${number(earlier)} finished outside warp.`),
  );
}

function needed({ needs, need_count: count, look_count: looks }) {
  const kinds = [...Map.groupBy(needs, ({ need }) => need.kind)];
  const parts = kinds.map(([kind, each]) => KINDS[kind].counted(each.length));
  const more = count > needs.length && `${number(count - needs.length)} more`;
  const node = card(
    "needed",
    "Needs you",
    count ? [number(count)] : ["Nothing"],
    make("p.quiet", {}, count ? joined(parts, more) : "No questions, and nothing is parked."),
    looks > 0 && make("p.wait", {}, `${number(looks)} to look at first`),
  );
  node.classList.toggle("calling", count > 0);
  return node;
}

function cost({ spent, spent_under_way: live, attempts, runs }, now) {
  const inTokens = !spent.cost_usd && spent.tokens_used > 0;
  const value = inTokens ? number(spent.tokens_used) : spent.cost_usd ? money(spent.cost_usd) : "–";
  const scope = `${inTokens ? "tokens " : ""}over ${counted(attempts, "attempt")}`;
  const more = live.cost_usd
    ? money(live.cost_usd)
    : live.tokens_used > 0 && counted(live.tokens_used, "token");
  return card(
    "cost",
    "Cost",
    [value, scope],
    value === "–" && attempts > 0 && make("p.quiet", {}, "No attempt has reported its cost."),
    more && make("p.quiet", {}, `Attempts under way have used ${more} more.`),
    runs.map((run) => runLines(run, now)),
  );
}

// A bar for dollars would look too short if some tokens had no price.
function runLines({ status: run, budget }, now) {
  const isPriced = !run.unpriced_tokens && (run.cost_usd > 0 || !run.tokens_used);
  const bars = [
    [run.cost_usd, isPriced ? run.max_cost : null],
    [run.tokens_used, run.max_tokens],
  ].filter(([, most]) => most !== null);
  const when = run.ended_at ? `ended ${clock(run.ended_at)}` : `began ${clock(run.started_at)}`;
  return make(
    "div.run",
    { "data-key": `${run.name} ${run.started_at}` },
    bars.map(([used, most]) => meter(most, [[used < 0.9 * most ? "live" : "ask", used]])),
    make("p.quiet", {}, [...budget, `${budget.length ? "It" : run.name} ${when}.`].join(" ")),
    make("p.wait", {}, waiting(run, now)),
  );
}

// A run that was killed never says that its wait is over.
function waiting({ waiting_for: cause, waiting_until: until }, now) {
  if (!until) return cause && `Waiting: ${cause}`;
  const left = Date.parse(until) - now;
  return left > 0 && `Waiting: ${cause} until ${clock(until)} (${duration(left)})`;
}
