// Numbers and names as people read them.

const PREFIXES = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];

const round = (value) => Number(value.toPrecision(3));

export function quantity(value, unit) {
  if (!(value > 0)) return `0 ${unit}`;
  const place = Math.min(Math.max(Math.floor(Math.log10(round(value)) / 3), -3), 5);
  return `${round(value / 1000 ** place)}\u00a0${PREFIXES[place + 3]}${unit}`.trim();
}

export const duration = (seconds) => quantity(seconds, "s");

export const factor = (ratio) => `${ratio < 10 ? ratio.toFixed(2) : round(ratio)}×`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export const DEVICES = { gpu: "GPU", cpu: "CPU", emulator: "Emulator" };

export const STATE_TONES = {
  queued: "idle",
  running: "busy",
  done: "good",
  failed: "bad",
  cancelled: "warn",
  interrupted: "warn",
};
