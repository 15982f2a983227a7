"""The other tests take the fork server's word for what PyTorch does, so check it."""

from tests.pytorch import FIRST_TORCH_WITHOUT_DDP_ERROR, needs_old_torch, run_program, run_source


def test_output_and_error_come_back():
    outcome = run_source("print('before')\nraise ValueError('why')")
    assert (outcome.stdout, outcome.error) == ("before\n", "ValueError: why")


def test_exit_status_decides_failure():
    assert run_source("raise SystemExit(0)").error is None
    assert run_source("raise SystemExit(3)").error == "SystemExit: 3"


def test_a_dead_program_is_a_failure_and_the_next_one_runs():
    assert run_source("import os\nos._exit(7)").error == "ProcessDied: status 7"
    assert run_source("print(1)").stdout == "1\n"


def test_programs_share_no_state():
    assert run_source("import torch\ntorch.set_grad_enabled(False)").error is None
    assert run_source("import torch\nprint(torch.is_grad_enabled())").stdout == "True\n"


def test_a_folder_runs_its_main_with_siblings_importable(tmp_path):
    (tmp_path / "sibling.py").write_text("ANSWER = 42")
    (tmp_path / "main.py").write_text("import sibling\nprint(sibling.ANSWER, __name__)")
    assert run_program(tmp_path).stdout == "42 __main__\n"


@needs_old_torch
def test_the_old_torch_is_old():
    version = run_source("import torch\nprint(torch.__version__)", old_torch=True).stdout
    assert tuple(map(int, version.split(".")[:2])) < FIRST_TORCH_WITHOUT_DDP_ERROR
