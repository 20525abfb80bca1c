"""Tiny corpora in the layouts of the data sets that docs/tutorials.md reads."""

from builders import encode, signal

TEXT = 'Printing, in the "only" sense'


def _write(path, num_samples, rate, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(signal(num_samples, seed=seed), rate))


def write_layouts(folder):
    for i in range(20):
        _write(folder / f"mini_speech_commands/{('no', 'yes')[i % 2]}/{i:08x}_nohash_0.wav", 16000 - 50 * i, 16000, i)
        _write(folder / f"16000_pcm_speeches/{('Ada', 'Ben')[i % 2]}/{i // 2}.wav", 16000, 16000, i)
    for name in ("other", "_background_noise_"):
        _write(folder / f"16000_pcm_speeches/{name}/hum.wav", 30000, 22050, 99)

    for i in range(6):
        _write(folder / f"LJSpeech-1.1/wavs/LJ001-{i:04d}.wav", 20000 + 1000 * i, 22050, i)
    lines = (f"LJ001-{i:04d}|{i} {TEXT}|{TEXT}\n" for i in range(6))
    (folder / "LJSpeech-1.1/metadata.csv").write_text("".join(lines))

    rows = ["filename,fold,target,category,esc10,src_file,take\n"]
    for i, (fold, category) in enumerate((f, c) for f in range(1, 6) for c in ("dog", "cat", "rain")):
        _write(folder / f"ESC-50/audio/{fold}-{i}-A-{i % 3}.wav", 22050, 44100, i)
        rows.append(f"{fold}-{i}-A-{i % 3}.wav,{fold},{i % 3},{category},{category != 'cat'},{i},A\n")
    (folder / "ESC-50/meta").mkdir()
    (folder / "ESC-50/meta/esc50.csv").write_text("".join(rows))
