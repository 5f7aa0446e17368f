// What `windowseat stats` tells, drawn over the days.

import { call, onNews } from "./api.js";
import { key } from "./bar.js";
import { fill, h } from "./dom.js";
import { count, number, seconds, share } from "./format.js";
import { empty, heading, stat } from "./parts.js";
import { column, plot } from "./plot.js";

const FEWEST_DAYS = 7;
const MOST_DAYS = 90;
const DAY_MS = 24 * 3600 * 1000;

export async function savingsView(element) {
  return onNews(async () => {
    const top = heading("Savings", "Of all users’ requests, but for temporary chats.");
    const { days, total, refusal } = await call("../stats").catch((error) => {
      if (error.status !== 403) throw error;
      return { refusal: error.message };
    });
    if (refusal) return fill(element, top, empty("They are not open to this key", h("p", refusal)));
    if (!total.answered) return fill(element, top, empty("No request has been answered yet"));
    fill(element, top, h(".card.summary", totals(days[0].day, total), dayPlot(everyDay(days))));
  });
}

const tokensRead = ({ tokens }) => (tokens ? tokens.prompt - tokens.cached : 0);
const meanWait = ({ wait_ms, answered }) => (answered ? wait_ms / 1000 / answered : null);
const dayName = (day) => new Date(day).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

const totals = (since, { requests, too_long, remembered, tokens }) =>
  h(
    "dl.stats",
    stat("Requests", number(requests), `since ${dayName(since)}`),
    stat("Too long", number(too_long), "for the window, and fitted"),
    stat("Given memories", number(remembered), remembered === 1 ? "request" : "requests"),
    stat("Cached", share(tokens.cached, tokens.prompt), `of ${count(tokens.prompt, "prompt token")}`),
  );

/** Up to the last that had a request, with those that had none. */
function everyDay(days) {
  const byTime = new Map(days.map((figures) => [Date.parse(figures.day), figures]));
  const [first, last] = [days[0], days.at(-1)].map(({ day }) => Date.parse(day));
  const length = Math.min(Math.max((last - first) / DAY_MS + 1, FEWEST_DAYS), MOST_DAYS);
  const times = Array.from({ length }, (_, at) => last - (length - 1 - at) * DAY_MS);
  return times.map((time) => byTime.get(time) ?? { day: time });
}

const describe = (figures) =>
  figures.answered
    ? `${dayName(figures.day)}: ${count(figures.requests, "request")}, ${count(figures.tokens.original, "token")} sent, ` +
      `${number(tokensRead(figures))} read, ${seconds(meanWait(figures))}`
    : `${dayName(figures.day)}: no answered request`;

function dayPlot(days) {
  const sent = ({ tokens }) => tokens?.original ?? 0;
  const most = Math.max(...days.map(sent), ...days.map(tokensRead), 1);
  const every = Math.ceil(days.length / 4);
  const points = days.map((figures, at) => ({
    columns: [column("used", sent(figures), most), column("system", tokensRead(figures), most)],
    wait: meanWait(figures),
    description: describe(figures),
    tick: at % every === every >> 1 && dayName(figures.day),
  }));
  const keys = [
    key("used", "Tokens that clients sent"),
    key("system", "Tokens that the server had to read"),
    key("tools", "Mean time to first token"),
  ];
  return h(".wide", plot(points, { keys, most, unit: "day" }));
}
