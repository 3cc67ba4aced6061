import pytest

from tests.formats.fuzzing import TARGETS, attempt


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_is_read_or_refused_and_raises_nothing_else(tmp_path, target):
    seeds = range(
        20 if target.startswith(("fleet", "model")) else 100
    )  # these read many files, or a large one
    assert {attempt(target, seed, tmp_path / "input") for seed in seeds} == {True, False}
