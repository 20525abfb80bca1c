import re

import numpy as np
from builders import batches, write_spans

import tfaudio_data as tad
from tfaudio_data.cli import main


def test_the_printed_plan_is_that_of_the_ranks_batches(tmp_path, capsys, monkeypatch):
    manifest = write_spans(tmp_path, np.random.default_rng(0).integers(500, 6000, 50))
    monkeypatch.setenv("WORLD_SIZE", "2")
    flags = ["--num-ranks", "2", "--boundaries", "0.2", "0.5", "--batch-size", "7", "3", "--rows-multiple-of", "2"]
    assert main(["plan", str(manifest), *flags, "--epoch", "1", "--plot", str(tmp_path / "plan.png")]) == 0
    printed = capsys.readouterr().out

    options = {"speeds": (0.9, 1, 1.1), "boundaries": [0.2, 0.5], "batch_size": [7, 3], "rows_multiple_of": 2}
    ranks = [batches(tad.Pipeline(tad.open_corpus(manifest), rank=r, num_ranks=2, **options), 1) for r in range(2)]
    sizes = np.array([[batch["inputs"].size for batch in own] for own in ranks])
    audio = sum(batch["input_lengths"] @ batch["weight"] for own in ranks for batch in own)
    assert f"{sizes.shape[1]} steps on each of 2 rank(s), with 50 of 50 utterances" in printed
    assert f"Padding and filler: {1 - audio / sizes.sum():.1%}" in printed
    assert f"slowest rank: {1 - sizes.mean() / sizes.max(axis=0).mean():.1%}" in printed
    assert re.search(r"0\.20 s +\d+ +\d+ +6 ", printed)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
