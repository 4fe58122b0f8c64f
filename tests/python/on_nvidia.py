# SPDX-License-Identifier: MIT
"""PyTorch, CuPy and JAX on an NVIDIA GPU. The GPU compares every word with the test pattern."""

import contextlib
import gc
import os
import threading
import time
from itertools import islice

import gpup2p
import pytest
from endings import WAYS, end_at_random
from support import STEP, SoftwareCard, pattern

FRAMES = int(os.environ.get("PYTHON_FRAMES", "100000"))
WORDS = 4096


def first_word(number):
    return (number * STEP + 2**31) % 2**32 - 2**31


class Torch:
    def __init__(self):
        import torch

        self.torch = torch
        self.ramp = torch.arange(WORDS, dtype=torch.int32, device="cuda")
        self.good = torch.zeros(WORDS, dtype=torch.int32, device="cuda")
        self.take = torch.from_dlpack
        self.new_stream = torch.cuda.Stream
        self.on = torch.cuda.stream
        self.finish = torch.cuda.synchronize

    def pointer(self, tensor):
        return tensor.data_ptr()

    def stall(self):
        self.torch.cuda._sleep(2_000_000)


class CuPy:
    def __init__(self):
        import cupy

        self.ramp = cupy.arange(WORDS, dtype="int32")
        self.good = cupy.zeros(WORDS, dtype="int32")
        self.take = cupy.from_dlpack
        self.new_stream = lambda: cupy.cuda.Stream(non_blocking=True)
        self.on = lambda stream: stream
        self.finish = cupy.cuda.Device().synchronize
        self.spin = cupy.RawKernel(
            'extern "C" __global__ void spin() {'
            " for (long long end = clock64() + 2000000; clock64() < end;) {} }",
            "spin",
        )

    def pointer(self, array):
        return array.data.ptr

    def stall(self):
        self.spin((1,), (1,), ())


def count_good(framework, words, number):
    framework.good += words - framework.ramp == first_word(number)


def warm_up(framework):
    """Loading a kernel waits for all streams, which would hold up the mirror's copies."""
    for number in range(3):
        count_good(framework, framework.ramp, number)
    framework.stall()
    framework.good *= 0
    framework.finish()


def check(framework, frames, stalls=False, **options):
    with gpup2p.Ring(WORDS, "int32", **options) as ring:
        assert (ring.device, ring.waiter) == ("cuda:0", options.get("wait", "host"))
        pointers = set()
        for frame in islice(ring, frames):
            words = framework.take(frame)
            assert framework.pointer(words) == frame.pointer
            pointers.add(frame.pointer)
            if stalls and frame.number % 3 == 0:
                framework.stall()
            count_good(framework, words, frame.number)
    framework.finish()
    assert len(pointers) == 4
    assert framework.good.tolist() == [frames] * WORDS


@pytest.fixture(params=[Torch, CuPy])
def framework(request):
    return request.param()


@pytest.mark.parametrize("wait", [{}, {"wait": "gpu"}], ids=["default", "gpu"])
@pytest.mark.parametrize("memory", ["host", "mirrored"])
def test_every_word_of_every_frame_is_right(framework, memory, wait):
    warm_up(framework)
    check(framework, FRAMES, memory=memory, **wait)


@pytest.mark.parametrize("wait", ["host", "gpu"])
@pytest.mark.parametrize("way", ["default", "ring", "consumer"])
def test_the_credit_follows_slow_work_on_any_stream(framework, way, wait):
    stream = framework.new_stream()
    framework.finish()
    options = {"wait": wait, "stream": stream if way == "ring" else None}
    with contextlib.nullcontext() if way == "default" else framework.on(stream):
        warm_up(framework)
        check(framework, 300, stalls=True, **options)


@pytest.mark.parametrize("own_stream", [False, True])
def test_work_is_queued_before_the_frame_arrives_and_waits_for_it(framework, own_stream):
    stream = framework.new_stream()
    framework.finish()
    with framework.on(stream) if own_stream else contextlib.nullcontext():
        warm_up(framework)
        with SoftwareCard() as card, gpup2p.Ring(WORDS, "int32", wait="gpu") as ring:
            count_good(framework, framework.take(next(ring)), 7)
            time.sleep(0.05)
            assert card.credit(ring) == 0
            card.send(ring, 0, pattern(7, WORDS))
        assert framework.good.tolist() == [1] * WORDS


def test_closing_waits_for_the_frames_that_were_taken(framework, monkeypatch):
    monkeypatch.setenv("GPUP2P_SOFTWARE_FPS", "100")
    warm_up(framework)
    check(framework, 12, wait="gpu")


@pytest.mark.parametrize("through_generator", [False, True])
def test_dropping_a_ring_waits_for_them_too(framework, monkeypatch, through_generator):
    def frames():
        with gpup2p.Ring(WORDS, "int32", wait="gpu") as ring:
            for frame in ring:  # noqa: UP028
                yield frame

    monkeypatch.setenv("GPUP2P_SOFTWARE_FPS", "100")
    warm_up(framework)
    source = [frames() if through_generator else gpup2p.Ring(WORDS, "int32", wait="gpu")]
    for frame in islice(source.pop(), 12):
        count_good(framework, framework.take(frame), frame.number)
    assert framework.good.tolist() == [12] * WORDS


def test_a_tensor_outlives_its_ring(framework):
    with gpup2p.Ring(WORDS, "int32", memory="mirrored") as ring:
        words = framework.take(next(ring))
    del ring
    gc.collect()
    warm_up(framework)
    check(framework, 20, memory="mirrored")
    assert words.tolist() == list(range(WORDS))


def test_a_silent_card_fails_the_ring_and_frees_the_gpu(framework):
    with SoftwareCard(), pytest.raises(gpup2p.Error, match="did not finish frame 0"):  # noqa: SIM117
        with gpup2p.Ring(WORDS, "int32", timeout=0.1, wait="gpu") as ring:
            next(ring)
    assert ring.completed == 0
    framework.finish()


@pytest.mark.parametrize("wait", ["auto", "gpu"])
@pytest.mark.parametrize("way", WAYS)
def test_a_loop_that_ends_at_random_has_no_silent_stale_result(way, wait):
    import torch

    def read(frame):
        copy = torch.from_dlpack(frame).clone()
        return lambda: copy.cpu().numpy().tobytes()

    torch.zeros(1, dtype=torch.uint32, device="cuda").clone()
    for seed in range(20):
        end_at_random(way, seed, read, wait=wait)


def test_an_idle_default_ring_holds_up_no_other_ring_and_no_call_for_the_whole_gpu():
    import torch

    with SoftwareCard() as card, gpup2p.Ring(WORDS, "int32", timeout=None) as idle:
        waiter = threading.Thread(target=lambda: [torch.from_dlpack(f).sum() for f in idle])
        waiter.start()
        with gpup2p.Ring(WORDS, "int32") as busy:
            for number in range(20):
                card.send(busy, number, pattern(number, WORDS))
                assert torch.from_dlpack(next(busy))[0].item() == first_word(number)
                torch.cuda.empty_cache()
                torch.cuda.synchronize()
        assert idle.counts.delivered == 0
    waiter.join()


def test_the_capture_of_a_graph_is_refused():
    import torch

    stream = torch.cuda.Stream()
    with gpup2p.Ring(WORDS, "int32", stream=stream) as ring:
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
            torch.zeros(1, device="cuda")
            with pytest.raises(gpup2p.Error, match="capturing a graph"):
                next(ring)
        frame = next(ring)
        assert (frame.number, frame.sequence) == (0, 0)


def test_jax_takes_frames_in_place():
    import jax
    import jax.numpy as jnp

    ramp, good = jnp.arange(WORDS, dtype="int32"), jnp.zeros(WORDS, "int32")
    step = jax.jit(lambda good, words, first: good + (words - ramp == first))
    step(good, ramp, 0).block_until_ready()
    with gpup2p.Ring(WORDS, "int32", device="gpu") as ring:
        for frame in islice(ring, 2000):
            words = jnp.from_dlpack(frame)
            assert frame.number > 8 or words.unsafe_buffer_pointer() == frame.pointer
            good = step(good, words, first_word(frame.number))
    assert good.tolist() == [2000] * WORDS
