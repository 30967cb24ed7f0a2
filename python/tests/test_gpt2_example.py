"""examples/gpt2, on the published weights. Inductor would take minutes, so Dynamo and AOTAutograd
compile it alone; the manual's page on operators runs Inductor."""

import os
import re

import pytest


def test_swapped_kernels_give_the_same_text_and_gradients(run, tmp_path):
    if not os.environ.get("TEST_TRANSFORMERS"):
        pytest.skip("transformers is not installed")
    if not os.environ.get("TEST_GPT2"):
        pytest.skip("distilbert/distilgpt2 could not be downloaded")
    output = run(
        "python",
        f"{os.environ['TEST_SOURCE']}/examples/gpt2/swap.py",
        os.environ["TEST_GPT2"],
        "aot_eager",
        PYTHONPATH=os.environ["TEST_TRANSFORMERS"],
        HF_HUB_OFFLINE="1",
        HF_HOME=str(tmp_path),
        XDG_CACHE_HOME=str(tmp_path),
    )
    assert "19 layers are swapped\nthe same text: 'The old lighthouse keeper" in output
    assert re.findall(r"the same 76 gradients, (\w+)", output) == ["eager", "aot_eager"]
