// Numbers and names as the pages write them.

export const NO_RATE = "no rate";

/**
 * Rounds as the terminal does. `toFixed` takes an exact half upwards, and the terminal takes it to the even digit.
 * @param {number} number not negative
 * @param {number} digits
 */
export function fixed(number, digits) {
  const text = number.toFixed(digits);
  const isHalf = (number * 2 ** (digits + 1)) % 2 === 1;
  const last = Number(text.at(-1));
  return isHalf && last % 2 === 1 ? text.slice(0, -1) + (last - 1) : text;
}

/**
 * Never rounds to "none" or "all" when that is not so.
 * @param {number} fraction
 */
export function hundredths(fraction) {
  const text = fixed(Math.abs(fraction) * 100, 1);
  if (text === "0.0" && fraction > 1e-12) return "<0.1";
  if (text === "100.0" && fraction > 0 && fraction < 1 - 1e-12) return ">99.9";
  return fraction < 0 && text !== "0.0" ? `−${text}` : text;
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${hundredths(fraction)}%`;
}

/**
 * A difference of two rates, in percentage points.
 * @param {number} fraction
 */
export function signedPoints(fraction) {
  return `${fraction > 1e-12 ? "+" : ""}${hundredths(fraction)}`;
}

/** @param {number} number */
export function twoPlaces(number) {
  return `${number < 0 ? "−" : ""}${fixed(Math.abs(number), 2)}`;
}

/** @param {number} p */
export function pValue(p) {
  return p < 0.001 ? "<0.001" : fixed(p, 3);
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
  return `$${fixed(amount, amount > 0 && amount < 0.1 ? 4 : 2)}`;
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
  return largestFirst(causes).map(([cause, number]) => `${count(number)} ${words(cause)}`).join(", ");
}

/** @param {Counts} counts */
export function largestFirst(counts) {
  return Object.entries(counts).filter(([, number]) => number > 0).sort((a, b) => b[1] - a[1]);
}

/** @param {unknown} error */
export function errorText(error) {
  return error instanceof Error ? error.message : String(error);
}
