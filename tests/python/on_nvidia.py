# SPDX-License-Identifier: MIT
"""PyTorch, CuPy and JAX on an NVIDIA GPU. The GPU compares every word with the test pattern."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import islice

import gpup2p
import live
import pytest
from endings import WAYS, end_at_random
from gpup2p import SoftwareCard
from support import STEP, credit, eventually, once_waiting, pattern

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
        self.name = "torch"
        self.take = torch.from_dlpack
        self.borrow = lambda frame: torch.as_tensor(frame, device="cuda")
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
        self.name = "cupy"
        self.take = cupy.from_dlpack
        self.borrow = cupy.asarray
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
            assert credit(card, ring) == 0
            card.send(ring, pattern(7, WORDS))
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
                card.send(busy, pattern(number, WORDS))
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


@pytest.mark.parametrize("wait", ["auto", "gpu"])
@pytest.mark.parametrize("memory", ["host", "mirrored"])
def test_a_copy_by_dlpack_holds_no_slot_and_outlives_the_ring(framework, memory, wait):
    warm_up(framework)
    with gpup2p.Ring(WORDS, "int32", memory=memory, wait=wait, slots=2) as ring:
        copies = [framework.take(frame, copy=True) for frame in islice(ring, 9)]
        with framework.on(framework.new_stream()):
            for frame in islice(ring, 40):  # these reuse their memory
                words = framework.take(frame, copy=True)
                framework.stall()
                count_good(framework, words, frame.number)
    copies.append(framework.take(frame, copy=True))
    for number, words in zip([*range(9), 48], copies, strict=True):
        count_good(framework, words, number)
    framework.finish()
    assert framework.good.tolist() == [50] * WORDS


def test_the_cuda_array_interface_keeps_the_slot_for_work_on_any_stream(framework):
    warm_up(framework)
    with framework.on(framework.new_stream()), gpup2p.Ring(WORDS, "int32", slots=2) as ring:
        for frame in islice(ring, 30):
            with frame:
                words = framework.borrow(frame)
                assert framework.pointer(words) == frame.pointer
            time.sleep(0.002)
            framework.stall()
            count_good(framework, words, frame.number)
    framework.finish()
    assert framework.good.tolist() == [30] * WORDS


def test_numba_takes_frames_in_place():
    from numba import cuda

    with gpup2p.Ring(WORDS, "int32", device="gpu") as ring:
        for frame in islice(ring, 9):
            assert cuda.as_cuda_array(frame).copy_to_host().tobytes() == pattern(
                frame.number, WORDS
            )


@pytest.mark.parametrize("wait", ["auto", "gpu"])
@pytest.mark.parametrize("memory", ["host", "mirrored"])
def test_the_card_reads_what_slow_work_on_another_stream_has_filled(framework, memory, wait):
    def play():
        for _ in range(40):
            played.append(eventually(lambda: card.receive(ring)))

    played, options = [], {"direction": "playout", "memory": memory, "wait": wait}
    warm_up(framework)
    framework.good[...] = framework.ramp + 1
    framework.finish()
    with SoftwareCard() as card, gpup2p.Ring(WORDS, "int32", **options) as ring:
        player = threading.Thread(target=play)
        player.start()
        with framework.on(framework.new_stream()):
            for frame in islice(ring, 40):
                words = framework.take(frame)
                framework.stall()
                words[...] = framework.ramp + first_word(frame.number)
        assert ring.drain()
        player.join()
    assert played == [pattern(number, WORDS) for number in range(40)]


@pytest.mark.parametrize("wait", ["auto", "gpu"])
@pytest.mark.parametrize(("slots", "words"), [(16, WORDS), (8, WORDS), (13, 1001)])
def test_every_word_of_every_batch_is_right_across_the_wrap(framework, slots, words, wait):
    def check_batch(array, first):
        for index in range(8):
            framework.good[:words] += array[index] - framework.ramp[:words] == first_word(
                first + index
            )

    check_batch([framework.ramp[:words]] * 8, 0)
    warm_up(framework)
    options = {"slots": slots, "wait": wait, "marker_start": 2**32 - 500}
    with gpup2p.Ring(words, "int32", **options) as ring:
        for count, batch in enumerate(islice(ring.batches(8, overlap=3), 200)):
            array = framework.take(batch)
            if count % 7 == 0:
                framework.stall()
            check_batch(array, 5 * count)
        assert batch.record(7).sequence == 5 * 199 + 7
    assert framework.good[:words].tolist() == [1600] * words


@pytest.mark.parametrize("memory", ["host", "mirrored"])
def test_a_slow_model_gets_frames_that_are_fresh_and_intact(memory):
    import torch

    def model(frame):
        words = torch.from_dlpack(frame)
        torch.cuda._sleep(cycles)
        return (words - ramp == first_word(frame.number)).all().item()

    ramp = torch.arange(live.WORDS, dtype=torch.int32, device="cuda")
    for _ in range(2):
        begun = time.monotonic()
        torch.cuda._sleep(50_000_000)
        (ramp - ramp == 1).all().item()
        cycles = int(50_000_000 * 0.05 / (time.monotonic() - begun))
    live.check_newest(model, memory=memory)


class Checker:
    """Work for run(), which has temporary arrays, and knows the frame's number only on the GPU."""

    def __init__(self, framework):
        self.good, self.expected = framework.good, framework.ramp + 0

    def __call__(self, words):
        self.good += words == self.expected
        self.expected += first_word(1)


@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("wait", ["auto", "host"])
def test_run_does_the_work_once_for_each_frame_across_the_wrap(framework, wait, own_stream):
    work, stream = Checker(framework), framework.new_stream() if own_stream else None
    options = {"wait": wait, "stream": stream, "slots": 7, "marker_start": 2**32 - 1000}
    with gpup2p.Ring(WORDS, "int32", **options) as ring:
        for frames in (3, 0, 5000):
            assert ring.run(work, frames, framework=framework.name) == frames
        assert next(ring).number == 5003
    assert framework.good.tolist() == [5003] * WORDS


def test_other_allocations_do_not_get_the_memory_of_a_run(framework):
    def allocate():
        with framework.on(framework.new_stream()):
            while not done.wait(0.001):
                others.append(framework.ramp * 0 + 5)

    work, done, others = Checker(framework), threading.Event(), []
    warm_up(framework)
    other = threading.Thread(target=allocate)
    with gpup2p.Ring(WORDS, "int32") as ring:
        other.start()
        try:
            frames = ring.run(work, seconds=0.3, framework=framework.name)
        finally:
            done.set()
            other.join()
    framework.finish()
    assert framework.good.tolist() == [frames] * WORDS
    assert frames > 0
    assert all((array == 5).all() for array in others)


@pytest.mark.parametrize("wait", ["auto", "host"])
def test_run_closes_a_loop(framework, wait):
    def answer():
        for number in range(50):
            card.send(ring, pattern(number, WORDS))
            played.append(eventually(lambda: card.receive(output)))

    played = []
    with (
        SoftwareCard() as card,
        gpup2p.Ring(WORDS, "int32", wait=wait) as ring,
        gpup2p.Ring(WORDS, "int32", wait=wait, direction="playout", slots=3) as output,
    ):
        player = threading.Thread(target=answer)
        player.start()
        assert ring.run(lambda x: x + first_word(1), 50, output, framework=framework.name) == 50
        player.join()
    assert played == [pattern(number + 1, WORDS) for number in range(50)]


def test_work_that_cannot_be_recorded_is_refused_and_the_ring_goes_on(framework):
    total = 0

    def assigns(words):
        nonlocal total
        total += words.sum()

    with gpup2p.Ring(WORDS, "int32") as ring:
        for work, words in [
            (lambda words: words.sum().item(), "cannot be recorded"),
            (assigns, "new object to 'total'"),
        ]:
            with pytest.raises(gpup2p.Error, match=words):
                ring.run(work, 9, framework=framework.name)
        with pytest.raises(ZeroDivisionError):
            ring.run(lambda words: (words + 1, 1 / 0), 9, framework=framework.name)
        assert ring.run(Checker(framework), 9, framework=framework.name) == 9
    assert framework.good.tolist() == [9] * WORDS


@pytest.mark.parametrize("wait", ["auto", "host"])
@pytest.mark.parametrize("way", ["stop", "ctrl-c", "ctrl-c-idle", "timeout"])
def test_a_run_ends(framework, way, wait):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    work, stop = Checker(framework), threading.Event()
    end = stop.set if way == "stop" else lambda: os.kill(os.getpid(), signal.SIGINT)
    with (
        SoftwareCard() if way in ("ctrl-c-idle", "timeout") else contextlib.nullcontext(),
        gpup2p.Ring(WORDS, "int32", wait=wait, timeout=0.1 if way == "timeout" else 30) as ring,
    ):
        if way == "ctrl-c-idle":
            once_waiting(end)
        elif way != "timeout":
            threading.Thread(
                target=lambda: (eventually(lambda: ring.completed > 99), end())
            ).start()
        if way == "stop":
            frames = ring.run(work, stop=stop, framework=framework.name)
            assert framework.good.tolist() == [frames] * WORDS
            assert frames > 99
        else:
            with pytest.raises(gpup2p.Error if way == "timeout" else KeyboardInterrupt):
                ring.run(work, framework=framework.name)
    framework.finish()


FIRST_USES = {
    "torch-blas": "x @ x",
    "torch-linear": "torch.nn.functional.linear(x, x, x[0])",
    "torch-dnn": "torch.nn.functional.conv2d(x[None, None], x[None, None, :3, :3])",
    "torch-fft": "torch.fft.fft(x).abs()",
    "cupy-blas": "x @ x",
    "cupy-fft": "abs(cupy.fft.fft(x))",
}


def test_the_first_use_of_a_library_in_a_run_is_right_or_is_refused():
    program = """
import gpup2p, {0}, {0} as module
def work(x):
    x = (x % 4) * one
    total.__iadd__(({1}).sum())
one = module.ones(1, **{2})
total = one * 0
with gpup2p.Ring((64, 64), "int32") as ring:
    try:
        ring.run(work, 8)
    except gpup2p.Error as error:
        assert "cannot be recorded" in error.cause, error
        print("#", error.cause)
        total *= 0
        with gpup2p.Ring((64, 64), "int32", wait="host") as other:
            other.run(work, 8)
    ours = total.item()
    total *= 0
    ring.reset()
    for _ in range(8):
        work(module.from_dlpack(next(ring)))
assert abs(ours / total.item() - 1) < 1e-4, (ours, total)"""
    runs = {}
    for name, expression in FIRST_USES.items():
        module = name.partition("-")[0]
        text = program.format(module, expression, {"device": "cuda"} if module == "torch" else {})
        runs[name] = subprocess.Popen([sys.executable, "-c", text])
    assert {name: run.wait(120) for name, run in runs.items()} == dict.fromkeys(runs, 0)
