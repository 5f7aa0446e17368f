// Figures and dates, as text.

export const number = (value) => value?.toLocaleString("en") ?? "–";

export const count = (amount, noun, plural = `${noun}s`) => `${number(amount)} ${amount === 1 ? noun : plural}`;

export const span = (first, last) => (first === last ? `message ${first}` : `messages ${first}–${last}`);

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const seconds = (value) => (value == null ? "–" : `${value.toFixed(value < 10 ? 2 : 1)} s`);

export const share = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hourCycle: "h23" });

// An imported message without a date has the time 0.
export const day = (time) =>
  new Date(time).getTime() ? new Date(time).toLocaleDateString([], { dateStyle: "medium" }) : "undated";

export const listed = (names) => new Intl.ListFormat("en-GB").format(names);

export const ownerName = ({ user, agent }) => (agent ? `${user} with ${agent}` : user);
