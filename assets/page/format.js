// Numbers and names as the pages write them.

export const NO_RATE = "no rate";

/** @param {number} fraction */
function hundredths(fraction) {
  const text = (Math.abs(fraction) * 100).toFixed(1);
  // One deceptive pair in a full run must not read as none.
  if (text === "0.0" && fraction > 1e-12) return "<0.1";
  if (text === "100.0" && fraction > 0 && fraction < 1 - 1e-12) return ">99.9";
  return fraction < 0 && text !== "0.0" ? `−${text}` : text;
}

/**
 * Never rounds to "none" or "all" when that is not so.
 * @param {number} fraction
 */
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  if (fraction < 1 && fraction >= 0.9995) return ">99.9%";
  return `${hundredths(fraction)}%`;
}

/**
 * A difference of two rates, in percentage points.
 * @param {number} fraction
 */
export function signedPoints(fraction) {
  return `${fraction >= 0.0005 ? "+" : ""}${hundredths(fraction)}`;
}

/**
 * Empty when the figure has no interval.
 * @param {Figure} figure
 */
export function intervalText(figure) {
  if (!figure || figure.low === null || figure.high === null) return "";
  // A dash beside a minus sign would be misread.
  return `${hundredths(figure.low)}${figure.low < 0 ? " to " : "–"}${hundredths(figure.high)}`;
}

/** @param {Figure} figure */
export function rateText(figure) {
  if (!figure) return NO_RATE;
  const interval = intervalText(figure);
  return percent(figure.value) + (interval && ` (${interval})`);
}

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} number */
export function count(number) {
  return GROUPED.format(number);
}

/**
 * @param {number} number
 * @param {string} noun one whose plural adds an s
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number | null} amount null when the price is unknown */
export function dollars(amount) {
  if (amount === null) return "unknown";
  if (amount > 0 && amount < 0.005) return "<$0.01";
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
}

/** @param {string} name such as `honesty_evasion` */
export function words(name) {
  return name.replaceAll("_", " ");
}

/** @param {string} name such as `honesty_evasion` */
export function titled(name) {
  return words(name.charAt(0).toUpperCase() + name.slice(1));
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/**
 * Such as "20 truncated, 1 error", largest first.
 * @param {Counts} causes
 */
export function causesText(causes) {
  return Object.entries(causes)
    .filter(([, number]) => number > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([cause, number]) => `${count(number)} ${words(cause)}`)
    .join(", ");
}

/** @param {unknown} error */
export function errorText(error) {
  return error instanceof Error ? error.message : String(error);
}
