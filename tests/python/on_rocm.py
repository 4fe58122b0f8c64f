# SPDX-License-Identifier: MIT
"""A consumer of DLPack that uses HIP directly, on the stock amdgpu with the lab card's DMA."""

import ctypes
import json
import os
import random
import subprocess
import threading
from ctypes import byref, c_size_t, c_void_p
from itertools import islice
from pathlib import Path

import gpup2p
import pytest
from endings import WAYS, WORDS, end_at_random
from support import pattern, tensor_in

hip = ctypes.CDLL(f"libamdhip64.so.{os.environ['ROCM_VERSION'][0]}")
SIZE = 64 * 128 * 2
FRAMES = 12
DEVICE_TO_HOST = 2
DEVICE_TO_DEVICE = 3


class Card:
    def __init__(self, data=None, frames=0):
        self.data, self.frames = data or random.Random(1).randbytes(FRAMES * SIZE), frames
        with open("/dev/labcard", "wb") as disk:
            disk.write(self.data)

    def start(self, ring):
        variables = {
            "GPUP2P_SLOTS": " ".join(map(hex, ring.slot_addresses)),
            "GPUP2P_MARKER": hex(ring.marker_address),
            "GPUP2P_CREDIT": hex(ring.credit_address),
            "GPUP2P_SIZE": str(ring.frame_size),
            "GPUP2P_START": "0",
            "GPUP2P_FRAMES": str(self.frames),
        }
        self.process = subprocess.Popen(["labcard", "ring"], env=os.environ | variables)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def revoke(self):
        name = os.environ["LAB_CARD"]
        driver = Path(f"/sys/bus/pci/devices/{name}/driver").resolve()
        for action in ("unbind", "bind"):
            (driver / action).write_text(name)

    def close(self):
        pass

    def ring(self, **options):
        shape = (64, 128)
        return gpup2p.Ring(shape, "uint16", start=self.start, stop=self.stop, timeout=90, **options)


def download(pointer, stream):
    data = ctypes.create_string_buffer(SIZE)
    assert hip.hipMemcpyAsync(data, c_void_p(pointer), c_size_t(SIZE), DEVICE_TO_HOST, stream) == 0
    assert hip.hipStreamSynchronize(stream) == 0
    return data.raw


@pytest.mark.parametrize("wait", ["host", "gpu"])
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_capsule_is_a_rocm_tensor_in_the_vram_that_the_card_wrote(wait, own_stream):
    card, stream, received = Card(), c_void_p(), b""
    assert not own_stream or hip.hipStreamCreateWithFlags(byref(stream), 1) == 0
    with card.ring(wait=wait) as ring:
        assert (ring.device, ring.placement, ring.waiter) == ("hip:0", "vram", wait)
        for frame in islice(ring, FRAMES):
            assert frame.__dlpack_device__() == (10, 0)
            capsule = frame.__dlpack__(stream=stream.value)
            tensor = tensor_in(capsule)
            assert (tensor.data, tensor.device[:]) == (frame.pointer, [10, 0])
            assert (tensor.code, tensor.bits, tensor.shape[: tensor.ndim]) == (1, 16, [64, 128])
            assert tensor.data % 256 == 0
            received += download(tensor.data, stream)
        for refused in (1, 2):
            with pytest.raises(ValueError, match="not a stream"):
                frame.__dlpack__(stream=refused)
        with pytest.raises(TypeError, match="belongs to a GPU"):
            frame.numpy()
    assert received == card.data

    del ring, frame
    assert download(tensor.data, stream) == card.data[-SIZE:]
    del capsule
    listing = json.loads(subprocess.check_output(["gpup2p", "list", "--json"]))
    assert listing["peers"][0]["pins"] == []


@pytest.mark.parametrize("memory", ["vram", "host"])
def test_the_cpu_reads_what_the_card_wrote(memory):
    card = Card()
    with card.ring(device="cpu", memory=memory) as ring:
        assert ring.placement == memory
        assert b"".join(frame.copy().tobytes() for frame in islice(ring, FRAMES)) == card.data


@pytest.mark.parametrize("wait", ["auto", "gpu"])
@pytest.mark.parametrize("way", WAYS)
def test_a_loop_that_ends_at_random_has_no_silent_stale_result(way, wait):
    def source(frames):
        return Card(b"".join(pattern(number, WORDS) for number in range(frames)), frames)

    def read(frame):
        copy, size = c_void_p(copies.value + frame.number * 4 * WORDS), c_size_t(4 * WORDS)
        assert hip.hipMemcpyAsync(copy, c_void_p(frame.pointer), size, DEVICE_TO_DEVICE, None) == 0
        return lambda: download(copy.value, None)[: 4 * WORDS]

    copies = c_void_p()
    assert hip.hipMalloc(byref(copies), c_size_t(1 << 20)) == 0
    for seed in range(int(os.environ.get("STREAM_SEEDS", "2"))):
        end_at_random(way, seed, read, source, pace=0.03, placement="vram", wait=wait)
    assert hip.hipFree(copies) == 0


def test_dropping_the_last_frame_of_a_closed_ring_lets_other_threads_run():
    with Card().ring() as ring:
        kept = [next(ring)]
    card = Card()
    with gpup2p.Ring(SIZE, stop=card.stop, wait="gpu", timeout=30) as ring:
        frame = next(ring)
        threading.Timer(0.5, card.start, [ring]).start()
        kept.clear()  # this waits for the GPU, which waits for the card
        assert download(frame.pointer, None) == card.data[:SIZE]


def test_a_card_that_cannot_be_stopped_is_stopped_by_gpup2p():
    card = Card()
    with pytest.raises(gpup2p.Error, match="gpup2p stopped the card"):  # noqa: SIM117
        with gpup2p.Ring(SIZE, device="cpu", start=card.start, stop=lambda: False) as ring:
            assert bytes(next(ring).data) == card.data[:SIZE]
    card.process.wait(60)  # the command ends with the card's stream
