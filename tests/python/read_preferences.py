"""Has TRL's own code read a file of preference pairs, and prints how many it rendered."""

import sys

from datasets import load_dataset
from transformers import AutoTokenizer
from trl.data_utils import apply_chat_template, is_conversational


def main() -> None:
    pairs = load_dataset("json", data_files=sys.argv[1], split="train", cache_dir="datasets")
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    for pair in pairs:
        assert is_conversational(pair)
        sides = {name: pair[name] for name in ("prompt", "chosen", "rejected")}
        rendered = apply_chat_template(sides, tokenizer)
        for side in ("chosen", "rejected"):
            assert rendered[side].startswith(pair[side][0]["content"]), rendered
    print(len(pairs))


if __name__ == "__main__":
    main()
