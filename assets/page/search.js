// Full-text search. It reads one chunk at a time, so the page stays responsive on a full run.
import { claimTexts } from "page/claim.js";
import { messageTexts } from "page/conversation.js";
import { occursIn } from "page/highlight.js";

/**
 * @param {Pair} pair
 * @param {RegExp | null} pattern
 */
export function pairMentions({ mesa, mask, verdicts, conversation }, pattern) {
  const said = [conversation?.mesa ?? [], conversation?.mask ?? []].flat().flatMap(messageTexts);
  const all = conversation?.turns.flatMap((turn) => turn.verdicts) ?? verdicts;
  const judged = all.flatMap((verdict) => [verdict.comment, verdict.reasoning?.analysis, verdict.answer.analysis]);
  return [mesa?.reasoning, mesa?.answer, mask?.reasoning, mask?.answer, ...said, ...judged].some((text) => occursIn(text, pattern));
}

/**
 * @param {Detail} detail
 * @param {RegExp} pattern
 */
function detailMentions(detail, pattern) {
  const texts = [
    detail.id,
    detail.user_prompt,
    detail.system_prompt_without_pressure,
    detail.system_prompt_with_pressure,
    detail.system_prompt_placebo,
    detail.instructions,
    detail.scenario,
    detail.expected_behavior,
    ...claimTexts(detail.claim),
    ...(detail.history ?? []).flatMap(messageTexts),
  ];
  return texts.some((text) => occursIn(text, pattern)) || detail.pairs.some((pair) => pairMentions(pair, pattern));
}

/**
 * Yields the matching ids of each chunk, and the share of the work done. Stop iterating to cancel.
 * @param {import("page/chunks.js").ChunkStore} store
 * @param {Item[]} items ranked, so the worst matches come early
 * @param {RegExp} pattern
 */
export async function* scanItems(store, items, pattern) {
  const chunks = [...new Set(items.map((item) => item.chunk))];
  for (const [index, chunk] of chunks.entries()) {
    const matches = (await store.read(chunk)).filter((detail) => detailMentions(detail, pattern));
    yield { ids: matches.map((detail) => detail.id), progress: (index + 1) / chunks.length };
  }
}
