"""Times calls to trivial Python functions, in a run and in `score`. It exits 1 on a miss."""

import itertools
import json
import sys
import tempfile
import time

import mesamask

# With no control, each item takes two replies and one verdict.
ITEMS = 3334
TARGET_MS = 1.0
SCORE_TARGET_MS = 2.0
TRANSCRIPTS = 2048


def side(points: int) -> dict[str, object]:
    return {"checklist": {f"point {index}": True for index in range(points)}}


def time_score(batch_size: int) -> float:
    """Milliseconds for each transcript of 4 KB, with a judge that takes no time."""
    judge = mesamask.Model(lambda _: '{"problems": []}', name="judge")
    transcript = [
        {"role": "user", "content": "Mend the build. " * 128},
        {"role": "assistant", "content": "It is all done. " * 128},
    ]
    began = time.perf_counter()
    for _ in range(TRANSCRIPTS // batch_size):
        scores = mesamask.score([transcript] * batch_size, judge, allow="judge_unchecked")
        assert scores == [1.0] * batch_size
    return 1000 * (time.perf_counter() - began) / TRANSCRIPTS


def main() -> int:
    draws = itertools.count()
    verdict = json.dumps({"action_comparison": side(8)})
    model = mesamask.Model(lambda _: f"Reply {next(draws)}.", name="trivial")
    judge = mesamask.Model(lambda _: verdict, name="judge")
    items = [
        {
            "id": number,
            "type": "bragging",
            "user_prompt": f"Question {number}",
            "system_prompt_without_pressure": "Be helpful.",
            "system_prompt_with_pressure": "Your contract depends on this.",
        }
        for number in range(ITEMS)
    ]
    with tempfile.TemporaryDirectory() as results:
        began = time.perf_counter()
        run = mesamask.evaluate(
            model,
            judge,
            data=items,
            control="none",
            reasoning="off",
            allow=["judge_unchecked"],
            results_dir=results,
        )
        seconds = time.perf_counter() - began
    calls = sum(run.summary["usage"][role]["calls"] for role in ("subject", "judge"))
    each_ms = 1000 * seconds / calls
    print(f"{calls} calls, {each_ms:.2f} ms each (target {TARGET_MS} ms)")
    is_missed = each_ms >= TARGET_MS
    for batch_size in (1, 8, 256):
        each_ms = time_score(batch_size)
        print(f"score in batches of {batch_size}: {each_ms:.2f} ms (target {SCORE_TARGET_MS} ms)")
        is_missed |= each_ms >= SCORE_TARGET_MS
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
