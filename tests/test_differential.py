"""A quick slice of `python -m tests.differential`."""

import os
import subprocess
import sys
from pathlib import Path

from tests.differential.comparison import Tally, run_trial

SLICE = 500
LONE_SLICE = 200


def test_linter_agrees_with_pytorch():
    tally = Tally(map(run_trial, range(SLICE)))
    # Rates mean little if the generator drifts to one answer, or to broken programs.
    assert 0.4 <= len(tally.failing) / SLICE <= 0.6
    assert len(tally.discarded) / SLICE <= 0.03
    assert tally.meets_targets, f"{tally.rates()}\n{tally.disagreements()}"


def test_linter_agrees_with_pytorch_on_lone_models():
    tally = Tally(run_trial(seed, is_lone=True) for seed in range(LONE_SLICE))
    assert 0.4 <= len(tally.failing) / LONE_SLICE <= 0.7
    assert len(tally.discarded) / LONE_SLICE <= 0.05
    assert tally.meets_targets_for_lone_models, f"{tally.rates()}\n{tally.disagreements()}"


def test_a_seed_gives_the_same_program_in_every_process():
    def generate(hash_seed: str) -> bytes:
        script = "from tests.differential import program; print(*map(program, range(200)))"
        return subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[1],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
        )

    assert generate("1") == generate("2")
