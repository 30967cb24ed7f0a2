"""Reading and saving weights. ctests/weights has the rules of files and folders."""

import io
import pickle
import sys

import numpy as np
import pytest
import tenon
from test_streams import download, upload
from test_views import INDICES

ARRAY = np.arange(24, dtype="float32").reshape(2, 3, 4)


@pytest.fixture
def path(tmp_path):
    tenon.save_weights(tmp_path / "model.safetensors", {"w": ARRAY, "step": np.array(7)})
    return tmp_path / "model.safetensors"


def test_weights_are_saved_after_their_work_and_loaded_on_a_device(kernels, stream, tmp_path):
    path, x = tmp_path / "wéights.safetensors", upload(stream, 1, 2)
    stream.call(kernels.add, x, x)
    tenon.save_weights(path, {"x": x, "odd": np.arange(6)[::-2]}, {"nöte": "mine"})
    loaded = tenon.load_weights(tmp_path, stream.device)
    assert loaded.keys() == {"x", "odd"} and loaded["x"].device == stream.device
    assert download(stream, loaded["x"]) == [2, 4]
    assert np.asarray(stream.download(loaded["odd"])).tolist() == [5, 3, 1]
    assert tenon.weights_metadata(path) == {"nöte": "mine"}


def test_bad_weights_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(TypeError, match="'extra_state': .*NoneType is neither"):
        tenon.save_weights(path, {"w": ARRAY, "extra_state": None})
    with pytest.raises(TypeError, match="PathLike object, not dict"):
        tenon.save_weights({"w": ARRAY}, path)
    with pytest.raises(FileNotFoundError, match="model.safetensors"):
        tenon.load_weights(path)
    path.write_bytes(b"short")
    with pytest.raises(ValueError, match="model.safetensors"):
        tenon.load_weights(path)


def test_an_open_checkpoint_describes_its_tensors(path):
    weights = tenon.open_weights(path)
    assert sorted(weights.keys()) == sorted(weights) == ["step", "w"]
    assert "w" in weights and "step" in weights and "absent" not in weights
    assert weights.shape("w") == (2, 3, 4)
    assert weights.dtype("w") == weights.read("w").dtype and str(weights.dtype("w")) == "float32"
    with pytest.raises(KeyError, match="absent"):
        weights.read("absent")


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_a_read_gives_what_numpy_gives(path, index):
    weights, wanted = tenon.open_weights(path), ARRAY[index]
    found = np.asarray(weights.read("w", index))
    assert found.shape == wanted.shape and (found == wanted).all()
    out = np.zeros(wanted.shape, "float32", order="F")
    assert weights.read("w", index, out=out) is out and (out == wanted).all()


def test_a_read_into_a_view_follows_its_streams_work(path, stream):
    fused = stream.empty((2, 3), "float32")
    stream.fill(fused, -1)
    tenon.open_weights(path).read("w", np.s_[:, 1, :2], out=fused[:, 1:])
    assert download(stream, fused) == [[-1, 4, 5], [-1, 16, 17]]


def test_a_wrong_target_is_refused(path):
    weights = tenon.open_weights(path)
    with pytest.raises(ValueError, match=r"'w' gives shape \(3, 4\), and `out` has \(4, 3\)"):
        weights.read("w", 0, out=np.zeros((4, 3), "float32"))
    with pytest.raises(ValueError, match="the target is float64"):
        weights.read("w", 0, out=np.zeros((3, 4)))
    with pytest.raises(TypeError, match="not both"):
        weights.read("w", device="cpu", out=ARRAY.copy())


def test_progress_is_reported_and_can_interrupt(path):
    reports = []
    tenon.load_weights(path, progress=lambda *counts: reports.append(counts))
    assert reports == [(104, 104)]

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tenon.load_weights(path, progress=interrupt)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_load_has_a_bar_only_on_a_terminal(path, monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr("tenon._progress._DELAY_SECONDS", 0)
    tenon.load_weights(path, progress=False)
    tenon.load_weights(path)
    bar = f"\rReading [{'#' * 30}] 0 of 0 MiB\r\x1b[K"
    assert screen.getvalue() == (bar if is_terminal else "")


def test_pytorch_gets_its_float4_back(tmp_path):
    torch = pytest.importorskip("torch")
    pairs = torch.arange(12, dtype=torch.uint8).reshape(3, 4)
    tenon.save_weights(tmp_path / "fp4", {"w": pairs.view(torch.float4_e2m1fn_x2)})
    back = torch.from_dlpack(tenon.load_weights(tmp_path / "fp4")["w"])
    assert back.dtype == torch.float4_e2m1fn_x2 and torch.equal(back.view(torch.uint8), pairs)


def test_open_weights_are_pickled_by_their_absolute_path(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    weights = tenon.open_weights(path.name)
    monkeypatch.chdir(path.parent.parent)
    reopened = pickle.loads(pickle.dumps(weights))
    assert np.asarray(reopened.read("w")).tolist() == ARRAY.tolist()
