import numpy as np
import pytest
import soundfile
from builders import batches, missing, write_rows, write_spans

import tfaudio_data as tad

TEXTS = ["ab", "", "bba", "a"]
PROMPTS = [[7], [7, 8, 9], 8, "9 7"]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_spans(tmp_path, [400] * 4, text=TEXTS, prompt=PROMPTS, empty=[[1], [], [1], None]))


@pytest.mark.parametrize(
    ("options", "prompts", "end", "fixed_shapes"),
    [
        ({}, [[3]] * 4, 4, False),
        ({"start": [5, 1, 6], "end": 5, "pad": -100}, [[5, 1, 6]] * 4, 5, True),
        ({"start": "prompt", "pad": 2}, [[7], [7, 8, 9], [8], [9, 7]], 4, True),
    ],
)
def test_labels_and_inputs_are_the_text_between_start_and_end(corpus, options, prompts, end, fixed_shapes):
    characters = tad.Characters("ab")
    target = tad.DecoderLabels(characters, **options)
    labels = {"ctc": characters, "words": target}
    pipeline = tad.Pipeline(corpus, labels=labels, batch_size=3, num_buckets=1, fixed_shapes=fixed_shapes)
    seen = []
    for batch in batches(pipeline):
        for index, said, given, length in zip(
            *map(batch.get, ("index", "words", "words_inputs", "words_lengths")), strict=True
        ):
            ids = ["ab".index(letter) + 1 for letter in TEXTS[index]]
            expected = ([*prompts[index][1:], *ids, end], [*prompts[index], *ids]) if index >= 0 else ([], [])
            rest = len(said) - len(expected[0])
            assert length == len(expected[0])
            assert (said.tolist(), given.tolist()) == (expected[0] + [target.pad] * rest, expected[1] + [0] * rest)
            assert target.decode(said) == (TEXTS[index] if index >= 0 else "")
            seen.append(index)
    assert sorted(set(seen)) == [-1] * fixed_shapes + [0, 1, 2, 3]


def test_decoding_stops_at_the_end_and_skips_the_start_and_the_padding():
    target = tad.DecoderLabels(tad.Characters("ab"))
    assert len(target) == 5
    assert [target.decode(row) for row in ([3, 1, 2, 0, 0], [1, 3, 2, 4, 1, 1], [4, 1])] == ["ab", "ab", ""]


def test_a_row_without_a_prompt_is_named(corpus):
    with pytest.raises(tad.CorpusError, match=r'(?s)"u1" has no label in "empty".*"u3" has no "empty"'):
        tad.Pipeline(corpus, labels=tad.DecoderLabels(tad.Characters("ab"), start="empty"))
    with pytest.raises(ValueError, match="encoder must give a text's labels"):
        tad.DecoderLabels(tad.Classes(["a"]))


@pytest.mark.slow
def test_whisper_gets_the_batch_and_the_loss_of_its_own_processor(shared, tmp_path):
    try:
        import torch
        import transformers

        processor = transformers.WhisperProcessor.from_pretrained(
            "openai/whisper-tiny", language="en", task="transcribe"
        )
        model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()
    except (ImportError, OSError):
        missing("transformers, torch and openai/whisper-tiny")
    files, tokenizer = sorted(shared.glob("speech/2412*.flac")), processor.tokenizer
    texts = [" If the reader will excuse me, I'll say nothing!", "Größe: 3 言葉"]
    rows = [{"audio_filepath": str(file), "text": text} for file, text in zip(files, texts, strict=True)]
    target = tad.DecoderLabels(tad.Tokens(tokenizer), tokenizer.prefix_tokens, tokenizer.eos_token_id, pad=-100)
    corpus = tad.open_corpus(write_rows(tmp_path / "m.jsonl", rows))
    pipeline = tad.Pipeline(
        corpus, features=tad.WhisperLogMel(pad_seconds=30), labels=target, num_buckets=1, shuffle=False
    )
    (ours,) = pipeline.batches(0, as_type="torch")
    order = ours["index"].tolist()

    audio = [soundfile.read(files[row], dtype="float32")[0] for row in order]
    features = processor(audio=audio, sampling_rate=16000, return_tensors="pt").input_features
    padded = tokenizer([texts[row] for row in order], padding=True, return_tensors="pt")
    labels = padded.input_ids.masked_fill(padded.attention_mask == 0, -100)[:, 1:]
    assert ours["labels"].tolist() == labels.tolist()
    np.testing.assert_allclose(ours["inputs"].transpose(1, 2), features, atol=1e-3)
    assert [target.decode(row) for row in ours["labels"]] == [texts[row] for row in order]
    with torch.no_grad():
        given = {"decoder_input_ids": ours["labels_inputs"], "labels": ours["labels"].long()}
        loss = model(ours["inputs"].transpose(1, 2), **given).loss
        assert float(loss) == pytest.approx(float(model(features, labels=labels).loss), rel=1e-4)
