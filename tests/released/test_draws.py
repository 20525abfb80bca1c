"""A seed gives what it gave in each release. test_states.py has the order and the draws of pipelines."""

import pytest
from released import cases


@pytest.mark.parametrize(("release", "name", "expected"), cases.stored("splits.json"))
def test_a_split_holds_out_the_same_utterances(release, name, expected):
    assert [part.ids for part in cases.SPLITS[name](release)] == expected


@pytest.mark.parametrize(("release", "name", "expected"), cases.stored("alone.json"))
def test_an_augmentation_called_alone_gives_the_same_for_a_key(release, name, expected):
    actual = cases.alone(release, name)
    assert actual["shapes"] == expected["shapes"]
    cases.assert_close(actual["values"], expected["values"])
