import importlib.util
import re

import pytest
from builders import ROOT, missing, python, write_manifest

pytestmark = pytest.mark.slow


def figures(pattern, example, *arguments, needs=(), **environment):
    for name in needs:
        if not importlib.util.find_spec(name):
            missing(name)
    done = python(ROOT / "examples/backends" / example, *arguments, **environment)
    assert done.returncode == 0, done.stderr
    return [float(figure) for figure in re.findall(pattern, done.stdout)]


@pytest.mark.thorough
def test_the_jax_loop_learns_on_four_devices(shared):
    arguments = shared / "digits/test.jsonl", "--epochs", 10
    losses = figures(r"4 device\(s\), loss (\S+)", "jax_loop.py", *arguments, needs=["jax"], JAX_NUM_CPU_DEVICES="4")
    assert len(losses) == 10
    assert losses[-1] < 0.6 * losses[0]


@pytest.mark.thorough
def test_whisper_s_loss_falls(tmp_path):
    try:
        import huggingface_hub

        huggingface_hub.hf_hub_download("openai/whisper-tiny", "model.safetensors")
    except (ImportError, OSError):
        missing("openai/whisper-tiny")
    arguments = write_manifest(tmp_path, [8000]), "--steps", 2
    first, second = figures(r"loss (\S+)", "whisper_torch.py", *arguments, needs=["torch", "transformers"])
    assert second < first


@pytest.mark.thorough
def test_the_attention_decoder_learns_to_spell_digits(shared):
    arguments = shared / "digits/train.jsonl", shared / "digits/test.jsonl", "--epochs", 3
    rates = figures(r"val_cer: (\S+)", "attention_decoder.py", *arguments)
    assert len(rates) == 3
    assert rates[-1] < min(0.35, rates[0])
