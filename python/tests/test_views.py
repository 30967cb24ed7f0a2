"""Views of tensors, judged by NumPy."""

import numpy as np
import pytest
import tenon
from test_streams import download

S = np.s_
INDICES = [1, -1, np.int64(1), (), ..., None, S[1, 2, 3], S[:, 1], S[..., -2], S[1, ..., None, 1:]]
INDICES += [S[::-1], S[:, ::-2, 1:3], S[:100], S[5:], S[:, 2:1], S[:, -100:-200:-1], S[:: 1 << 70]]


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_an_index_gives_what_numpy_gives(index):
    array = np.arange(24).reshape(2, 3, 4)[:, ::-1]
    view = np.asarray(tenon.from_dlpack(array)[index])
    assert view.shape == array[index].shape and (view == array[index]).all()
    assert np.shares_memory(view, array) or view.size == 0


def test_reshape_and_permute_never_copy():
    array = np.arange(24).reshape(2, 3, 4)
    x = tenon.from_dlpack(array)
    assert tuple(x.reshape(4, -1).shape) == tuple(x.reshape((4, 6)).shape) == (4, 6)
    assert (np.asarray(x.permute(2, 0, 1)) == array.transpose(2, 0, 1)).all()
    with pytest.raises(ValueError, match="would need a copy"):
        x.permute([2, 0, 1]).reshape(-1)
    with pytest.raises(ValueError, match="numbers of elements differ"):
        x.reshape(5)


def test_what_is_no_basic_index_is_refused():
    x = tenon.empty((2, 3), "float32")
    for index in [2, -3, S[0, 0, 0], S[..., ...], 1 << 70]:
        with pytest.raises(IndexError):
            x[index]
    for index in [True, np.True_, [0], np.array([0]), 1.0, "a", S[1.5:]]:
        with pytest.raises(TypeError):
            x[index]
    with pytest.raises(TypeError):
        iter(x[0, 0])
    assert [tuple(row.shape) for row in x] == [(3,), (3,)]


def test_an_element_is_never_mistaken_for_its_value():
    x = tenon.from_dlpack(np.zeros(2))
    for question in [lambda: bool(x[0]), lambda: any(x), lambda: 0.0 in x]:
        with pytest.raises(TypeError, match="numpy.asarray"):
            question()
    assert x and x[:0]


def test_a_view_of_read_only_memory_is_read_only():
    view = tenon.from_dlpack(np.frombuffer(bytes(8), "uint8"))[2:].reshape(2, 3)
    assert not np.asarray(view).flags.writeable


def test_a_view_shares_its_parents_stream_order(stream):
    x = stream.empty((3, 4), "float32")
    stream.fill(x, 1)
    stream.fill(x[1], 7)
    assert download(tenon.Stream(stream.device), x[1:, ::2]) == [[7, 7], [1, 1]]
    assert x[1].data_ptr() == x.data_ptr() + 16
