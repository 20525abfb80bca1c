"""Users hold resume states. With another order or other draws, their runs would lose and repeat data."""

import pytest
from released import cases


@pytest.mark.parametrize(("release", "name", "run"), cases.stored("runs.json"))
def test_a_state_goes_on_with_the_rows_draws_and_labels_that_its_run_had_left(release, name, run):
    pipeline = release.run(name)
    place = pipeline.resume(run["state"])
    assert list(place) == run["place"]
    cases.assert_batches(pipeline.epoch(*place), run["batches"])


@pytest.mark.parametrize(("release", "name", "expected"), cases.stored("orders.json"))
def test_a_seed_gives_the_same_order_in_each_epoch(release, name, expected):
    assert cases.order(release.run(name)) == expected


@pytest.mark.parametrize(("release", "name", "state"), cases.stored("others.json"))
def test_a_state_of_other_data_is_refused_with_the_setting_named(release, name, state):
    run, setting, _ = cases.OTHERS[name]
    pipeline = release.run(run)
    with pytest.raises(ValueError, match=setting):
        pipeline.resume(state)


def test_a_state_from_the_start_of_a_pass_resumes_on_another_number_of_ranks(release):
    assert release.run("speed_ranks").resume(release.read("start_of_a_pass.json")) == (4, 0)


def test_a_keras_backup_goes_on_inside_its_epoch_to_the_weights_of_an_unbroken_run(release, tmp_path):
    expected = release.read("keras/expected.json")["backup"]
    resumed = cases.fit(release, release.copy("keras/backup", tmp_path / "backup"))
    assert resumed["steps"] == expected["steps"]
    cases.assert_close(resumed["weights"], expected["weights"])
