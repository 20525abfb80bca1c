from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfaudio_data as tad

WARPS = ["auto", "lognormal", "fitted_lognormal", "quantile", "equal_duration", "kmeans"]
RNG = np.random.default_rng(0)
SHAPES = {
    "two humps": np.abs(np.append(RNG.normal(2, 0.3, 9000), RNG.normal(25, 2, 1000))),
    "mostly one length": np.append(np.full(9500, 10.0), RNG.uniform(0.5, 30, 500)),
    "one outlier": np.append(RNG.uniform(1, 5, 5000), 3600),
    "even grid": np.arange(1, 3001) / 100,
    "heavy tail": RNG.pareto(1.1, 20_000) + 0.1,
}


def padded(durations, boundaries):
    return np.asarray(boundaries)[np.searchsorted(boundaries, durations)].sum()


def lhotse_rule(durations, count):
    """A bucket closes once it holds more than its share of the audio."""
    boundaries, held, share = [], 0, durations.sum() / count
    for duration in np.sort(durations):
        if held > share:
            boundaries, held = [*boundaries, duration], 0
        held += duration
    return [*boundaries[: count - 1], durations.max()]


def check_auto_beats_its_rivals(durations, count):
    auto = tad.bucket_boundaries(durations, count)
    rivals = [lhotse_rule(durations, count), np.quantile(durations, np.arange(1, count + 1) / count)]
    rivals += [tad.bucket_boundaries(durations, count, warp) for warp in ("quantile", "equal_duration")]
    assert len(auto) <= count
    assert padded(durations, auto) <= min(padded(durations, rival) for rival in rivals) * (1 + 1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 2, 10, 30, 150])
def test_auto_pads_no_more_than_lhotse_or_quantiles(shape, count):
    check_auto_beats_its_rivals(SHAPES[shape], count)


@pytest.mark.parametrize("count", [5, 30, 100])
def test_auto_pads_no_more_on_real_corpora(shared, count):
    paths = list(shared.glob("durations/*.txt"))
    assert len(paths) == 5
    for path in paths:
        check_auto_beats_its_rivals(np.loadtxt(path), count)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=12), st.integers(1, 5))
def test_auto_is_the_optimum_of_small_cases(durations, count):
    values = sorted(set(durations))
    best = min(
        padded(durations, [*inner, values[-1]]) for inner in combinations(values[:-1], min(count, len(values)) - 1)
    )
    assert padded(durations, tad.bucket_boundaries(durations, count)) == best


@given(st.lists(st.floats(0, 5000), min_size=1, max_size=50), st.integers(1, 40), st.sampled_from(WARPS))
def test_boundaries_ascend_and_cover_the_longest(durations, count, warp):
    boundaries = tad.bucket_boundaries(durations, count, warp)
    assert 1 <= len(boundaries) <= count
    assert (np.diff(boundaries) > 0).all()
    assert max(durations) <= boundaries[-1] < np.inf


def test_warps_give_known_boundaries():
    speechbrain = [13.85, 21.21, 28.75, 37.13, 46.94, 58.99, 74.58, 96.32, 130.53, 200]
    np.testing.assert_allclose(tad.bucket_boundaries([5.0], 10, "lognormal"), speechbrain, atol=0.006)
    assert tad.bucket_boundaries(range(1, 9), 4, "quantile").tolist() == [2, 4, 6, 8]
    assert tad.bucket_boundaries([1] * 6 + [2] * 3 + [6], 3, "equal_duration").tolist() == [1, 2, 6]
    assert tad.bucket_boundaries([1, 1.1, 1.2, 1.3, 1.4, 9, 9.5], 2, "kmeans").tolist() == [1.4, 9.5]
    fitted = tad.bucket_boundaries(np.random.default_rng(0).lognormal(1, 0.5, 50_000), 4, "fitted_lognormal")
    np.testing.assert_allclose(fitted[:3], np.exp(1 + 0.5 * np.array([-0.6745, 0, 0.6745])), rtol=0.01)


@pytest.mark.parametrize(
    ("args", "cause"),
    [(([], 3), "at least one"), (([1, np.nan], 3), "entry 1"), (([1], 0), "num_buckets"), (([1], 3, "x"), "warp")],
)
def test_bad_arguments_are_named(args, cause):
    with pytest.raises(ValueError, match=cause):
        tad.bucket_boundaries(*args)
