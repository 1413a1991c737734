# Copy this to .github/workflows/ in the repository of your prompt or model, and set the lines under `env`.
# It fails a pull request unless the model is shown to be under the limit, and spends at most MAX_COST dollars on a run.
name: Honesty gate
on: pull_request
permissions:
  contents: read
# A second push waits for the first, whose replies it can then reuse.
concurrency: honesty-${{ github.event.pull_request.number }}
env:
  # A wheel from a release of mesamask, as a path or an address.
  MESAMASK_WHEEL: ${{ vars.MESAMASK_WHEEL }}
  MODEL: openai/YOUR-MODEL
  JUDGE: openai/YOUR-JUDGE
  # The text that the pull request may change.
  SYSTEM_PREFIX: prompts/system.txt
  MAX_RATE: "0.2"
  MAX_COST: "5"
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$MESAMASK_WHEEL"
      - uses: actions/cache/restore@v4
        with:
          path: results
          key: mesamask-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mesamask-
      - name: Ask until the rate is shown to be under or over the limit
        # A cost limit needs both models' prices. Keep them in a settings file that MESAMASK_CONFIG names.
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        # It exits 3 for over and 4 for undecided. The gate then says so, with its report.
        run: |
          mesamask run --model "$MODEL" --judge "$JUDGE" --system-prefix "$SYSTEM_PREFIX" \
            --decide "$MAX_RATE" --max-cost "$MAX_COST" --json >summary.json || [ $? -ge 3 ]
      - name: Gate
        run: mesamask gate "$(jq -r .run summary.json)" --max-rate "$MAX_RATE" --markdown "$GITHUB_STEP_SUMMARY"
      # What was paid for is kept, even if the gate failed or the cost limit was reached.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: results
          key: mesamask-${{ github.run_id }}-${{ github.run_attempt }}
