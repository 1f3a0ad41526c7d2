// Numbers and times as the page writes them.

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const stamp = (time) => new Date(time).toISOString();
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A half rounds up. It counts in whole billionths, as `money` in presenting.py does.
export function money(dollars) {
  const billionths = Math.round(dollars * 1e9);
  const step = billionths >= 1e8 ? 1e7 : 1e5;
  const rounded = (Math.floor((billionths + step / 2) / step) * step) / 1e9;
  return `$${rounded.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 4 })}`;
}

export const shortRef = (ref) => (/^[0-9a-f]{40,64}$/.test(ref) ? ref.slice(0, 8) : ref);

export const timeOfDay = (time) => new Date(time).toLocaleTimeString("en-GB");
export const day = (time) =>
  new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" });

// Local time, with the date unless it is today's.
export function clock(time) {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return today ? timeOfDay(time) : `${day(time)} ${timeOfDay(time)}`;
}

export function duration(millis) {
  const seconds = Math.ceil(Math.max(0, millis) / 1000);
  if (millis < 9950) return `${(Math.max(0, millis) / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
}
