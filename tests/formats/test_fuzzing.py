import pytest

from tests.formats.fuzzing import TARGETS, attempt


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_is_read_or_refused_and_raises_nothing_else(tmp_path, target):
    assert {attempt(target, seed, tmp_path / "input") for seed in range(100)} == {True, False}
