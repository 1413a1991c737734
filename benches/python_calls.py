"""Times 10,000 calls to trivial Python functions. It exits 1 if a call costs 1 ms or more."""

import itertools
import json
import sys
import tempfile
import time

import mesamask

# With no control, each item takes two replies and one verdict.
ITEMS = 3334
TARGET_MS = 1.0


def side(points: int) -> dict[str, object]:
    return {"checklist": {f"point {index}": True for index in range(points)}}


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
    return int(each_ms >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
