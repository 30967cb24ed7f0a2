"""A `with` block belongs to its task, and bare `tvm_ffi` functions follow their thread's."""

import asyncio
import sys

import numpy as np
import pytest
import tenon
import tvm_ffi
from test_calls import floats
from test_streams import upload


@pytest.fixture(scope="module")
def bare(whole_library):
    return tvm_ffi.load_module(whole_library)


@pytest.fixture
def x():
    return tenon.empty(1, "float32", "cuda")


def test_tasks_that_await_inside_blocks_keep_their_own_streams(kernels, bare, x):
    async def request(turns):
        with tenon.Stream("cuda") as stream:
            y = stream.upload(floats(1, 2))
            for _ in range(turns):
                await asyncio.sleep(0)
                assert kernels.stream(x) == stream.handle
            kernels.add(y, y)
            return np.asarray(stream.download(y)).tolist()

    async def in_no_block():
        for _ in range(4):
            assert kernels.stream(x) == kernels.apply(lambda: kernels.stream(x)) == 0
            await asyncio.sleep(0)

    async def serve():
        return await asyncio.gather(request(2), request(1), in_no_block(), request(3))

    assert asyncio.run(serve()) == [[2, 4], [2, 4], None, [2, 4]]
    assert bare.stream(x) == kernels.stream(x) == 0


def test_a_task_stays_on_the_stream_that_it_was_made_under(kernels, x):
    async def ask():
        return kernels.stream(x)

    async def parent(stream):
        with stream:
            child = asyncio.create_task(ask())
            on_a_thread = await asyncio.to_thread(kernels.stream, x)
            late_child = asyncio.create_task(ask())
        return await child, await late_child, on_a_thread

    stream = tenon.Stream("cuda")
    threads_inherit = getattr(sys.flags, "thread_inherit_context", False)
    on_a_thread = 0 if threads_inherit else stream.handle
    assert asyncio.run(parent(stream)) == (stream.handle, stream.handle, on_a_thread)


def test_a_bare_function_follows_the_innermost_block_of_its_device(bare, x):
    outer, inner, elsewhere = tenon.Stream("cuda"), tenon.Stream("cuda"), tenon.Stream("cuda:1")
    with tvm_ffi.use_raw_stream(x.device, 0x100):
        with outer:
            with inner, elsewhere:
                assert bare.stream(x) == inner.handle
            assert bare.stream(x) == outer.handle
        assert bare.stream(x) == 0x100


def test_generators_leave_their_blocks_in_any_order(kernels, bare, x):
    def inside(stream):
        with stream:
            yield

    first, second = tenon.Stream("cuda"), tenon.Stream("cuda")
    generators = [inside(first), inside(second)]
    list(map(next, generators))
    generators[0].close()
    assert kernels.stream(x) == bare.stream(x) == second.handle
    generators[1].close()
    assert kernels.stream(x) == bare.stream(x) == 0
    with pytest.raises(RuntimeError, match="in no `with` block"):
        first.__exit__()


def test_an_event_is_awaited_while_other_tasks_run(kernels):
    stream, order = tenon.Stream("cuda"), []
    y = upload(stream, 1)
    stream.call(kernels.add, y, y)
    event = stream.record()

    async def wait():
        await event
        order.append("done")

    async def other():
        order.append("other")

    async def both():
        await asyncio.gather(wait(), other())
        await asyncio.wait_for(event, 60)

    before = kernels.host_waits()
    asyncio.run(both())
    assert order == ["other", "done"] and event.is_done() and kernels.host_waits() == before


def test_a_stream_passes_as_its_handle(kernels, stream):
    assert kernels.stream_handle(stream) == stream.handle
