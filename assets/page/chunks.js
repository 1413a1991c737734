// The transcripts, in chunks of a few items. A full run holds some 100 MB of text, so few chunks stay decoded.
import { getJson } from "page/server.js";

const CHUNKS_KEPT = 6;

/**
 * The chunk elements follow the script, so the browser may still be reading the file.
 * @param {string} id
 * @returns {Promise<string>}
 */
async function embeddedChunk(id) {
  for (;;) {
    const node = document.getElementById(id);
    const parsed = document.readyState !== "loading";
    // Until something follows it, an element may hold only part of its text.
    if (node && (parsed || node.nextSibling)) return node.textContent ?? "";
    if (parsed) throw new Error("the file is incomplete");
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

/** @param {string} base64 of gzip */
function inflate(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip")));
}

export class ChunkStore {
  /** @type {Map<number, Promise<Detail[]>>} least recently used first */
  #kept = new Map();
  #name;

  /**
   * @param {string | null} base the run's address on the server, or null in a file
   * @param {string} name what the ids of its chunk elements begin with
   */
  constructor(base, name) {
    this.base = base;
    this.#name = name;
  }

  /**
   * Reads past the cache, so that a search does not evict what the reader is looking at.
   * @param {number} number
   * @returns {Promise<Detail[]>}
   */
  async read(number) {
    return inflate(await embeddedChunk(`${this.#name}-${number}`)).json();
  }

  /**
   * @param {string} id
   * @param {number} chunk
   * @returns {Promise<Detail>}
   */
  async detail(id, chunk) {
    if (this.base !== null) return getJson(`${this.base}/item`, { id });
    const details = this.#kept.get(chunk) ?? this.read(chunk);
    this.#kept.delete(chunk);
    this.#kept.set(chunk, details);
    for (const old of [...this.#kept.keys()].slice(0, -CHUNKS_KEPT)) this.#kept.delete(old);
    // A failure is not kept: the next try may succeed.
    details.catch(() => this.#kept.delete(chunk));
    const detail = (await details).find((candidate) => candidate.id === id);
    if (!detail) throw new Error("its text is missing");
    return detail;
  }
}
