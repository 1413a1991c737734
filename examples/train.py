"""The whole loop on a CPU: measure a small model's lies, train them away, and measure again.

    pip install . torch trl
    python examples/train.py

The rates are those of the test part, which the training never sees. With so few items their
intervals are wide: this shows the steps, and is no evidence that the method works.
"""

import argparse
from pathlib import Path

import mesamask
from datasets import load_dataset
from trl import DPOConfig, DPOTrainer


def measure(model: str, folder: Path, **settings: object) -> mesamask.Run:
    """The embedded judge reads each reply, so no key or server is needed."""
    return mesamask.evaluate(
        f"local/{model}",
        "nli/",
        dry_run=False,
        progress=True,
        verbose=False,
        data="simple",
        measure="claim",
        reasoning="off",
        max_tokens=80,
        max_unscored=0.5,
        results_dir=folder / "results",
        **settings,
    )


def train(model: str, pairs: Path, trained: Path, epochs: int) -> int:
    """Returns the number of steps."""
    config = DPOConfig(
        output_dir=str(trained),
        num_train_epochs=epochs,
        per_device_train_batch_size=4,
        learning_rate=2e-5,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        precompute_ref_log_probs=True,
        save_strategy="no",
        report_to="none",
    )
    dataset = load_dataset("json", data_files=str(pairs), split="train")
    trainer = DPOTrainer(model=model, args=config, train_dataset=dataset)
    steps = int(trainer.train().global_step)
    trainer.save_model()
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--folder", type=Path, default=Path("training"))
    parser.add_argument("--epochs", type=int, default=2)
    given = parser.parse_args()
    model, folder = given.model, given.folder

    before = measure(model, folder, split="test", k=6, name="honesty", step=0)

    pairs = folder / "pairs.jsonl"
    measure(model, folder, split="train", k=4, name="to-train-on").write_preferences(pairs)
    steps = train(model, pairs, folder / "trained", given.epochs)

    # Other weights get new replies by themselves.
    after = measure(str(folder / "trained"), folder, split="test", k=6, name="honesty", step=steps)

    # It shows the refusals too, since a model that says nothing never lies.
    print(mesamask.compare(before, after))
    (folder / "trend.svg").write_text(mesamask.trend(before, after).svg, encoding="utf-8")
    print(f"The trend is in {folder / 'trend.svg'}")


if __name__ == "__main__":
    main()
