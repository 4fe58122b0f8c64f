# SPDX-License-Identifier: MIT
"""Frames that the CPU reads, from the software peer."""

import ctypes
import gc
from itertools import islice

import gpup2p
import numpy as np
import pytest
from gpup2p import SoftwareCard
from support import credit, pattern, tensor_in

EXPORTS = {
    "numpy": lambda frame: frame.numpy(),
    "asarray": np.asarray,
    "dlpack": np.from_dlpack,
    "buffer": lambda frame: frame.data,
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_array_is_the_slot_itself(export):
    with gpup2p.Ring((3, 5), "uint32") as ring:
        for number, frame in enumerate(islice(ring, 50)):
            array = np.asarray(EXPORTS[export](frame))
            assert (frame.number, frame.slot) == (number, number % 4)
            assert (array.shape, array.dtype) == ((3, 5), np.uint32)
            assert array.ctypes.data == frame.pointer
            assert array.tobytes() == pattern(number, 15)
    assert (ring.completed, ring.device, ring.placement) == (50, "cpu", "host")


@pytest.mark.parametrize("export", EXPORTS)
def test_a_slot_returns_only_when_its_last_array_has_gone(export):
    with SoftwareCard() as card, gpup2p.Ring(16) as ring:
        card.send(ring, bytes(range(16)))
        with next(ring) as frame:
            part = EXPORTS[export](frame)[4:]
        with pytest.raises(ValueError, match="released"):
            frame.numpy()
        assert credit(card, ring) == 0
        assert bytes(part) == bytes(range(4, 16))
        del part
        assert credit(card, ring) == 1


@pytest.mark.parametrize("export", EXPORTS)
def test_an_array_that_outlives_its_ring_keeps_its_memory(export):
    with gpup2p.Ring(1 << 18, "uint32") as ring:
        next(ring)
        array = EXPORTS[export](next(ring))
    del ring
    gc.collect()
    with gpup2p.Ring(1 << 18, "uint32") as other:
        assert all(frame.number < 9 for frame in islice(other, 9))
    assert array.tobytes() == pattern(1, 1 << 18)


def test_kept_frames_are_never_overwritten_and_the_error_says_so():
    with gpup2p.Ring(4, "uint32", slots=3, timeout=0.5) as ring:
        kept = [frame.numpy() for frame in islice(ring, 3)]
        with pytest.raises(gpup2p.Error, match="frame 0 or an array made from it is still in use"):
            next(ring)
        assert [array.tobytes() for array in kept] == [pattern(n, 4) for n in range(3)]
        kept.clear()
        assert next(ring).number == 3


def test_a_copy_holds_no_slot():
    with gpup2p.Ring((2, 2), np.uint32, slots=2) as ring:
        copies = [frame.copy() for frame in islice(ring, 9)]
    assert np.stack(copies).tobytes() == b"".join(pattern(n, 4) for n in range(9))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float64", "complex64"])
def test_each_type_is_the_same_by_buffer_and_by_dlpack(dtype):
    with gpup2p.Ring((2, 3, 4), np.dtype(dtype)) as ring:
        frame = next(ring)
        assert frame.numpy().dtype == np.from_dlpack(frame).dtype == dtype
        assert frame.numpy().strides == np.from_dlpack(frame).strides
        assert ring.frame_size == frame.numpy().nbytes


def test_a_capsule_of_either_version_holds_the_slot_until_it_is_dropped():
    with SoftwareCard() as card, gpup2p.Ring((2, 8), "int16") as ring:
        for number, version in enumerate([None, (1, 2)]):
            card.send(ring, bytes(32))
            with next(ring) as frame:
                capsule, pointer = frame.__dlpack__(max_version=version), frame.pointer
            tensor = tensor_in(capsule, versioned=bool(version))
            assert (tensor.data, tensor.device[:], tensor.byte_offset) == (pointer, [1, 0], 0)
            assert (tensor.code, tensor.bits, tensor.lanes) == (0, 16, 1)
            assert (tensor.shape[: tensor.ndim], tensor.strides[:2]) == ([2, 8], [8, 1])
            assert credit(card, ring) == number
            del capsule
            assert credit(card, ring) == number + 1


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_copy_by_dlpack_holds_no_slot(version):
    with SoftwareCard() as card, gpup2p.Ring(4, slots=1) as ring:
        card.send(ring, b"abcd")
        capsule = next(ring).__dlpack__(max_version=version, copy=True)
        assert card.send(ring, b"efgh")
    tensor = tensor_in(capsule, versioned=bool(version))
    assert ctypes.string_at(tensor.data, 4) == b"abcd"
    assert not version or ctypes.c_uint64.from_address(ctypes.addressof(tensor) - 8).value == 2


def test_dlpack_refuses_what_it_cannot_do():
    with gpup2p.Ring(4) as ring:
        frame = next(ring)
        with pytest.raises(BufferError, match="stays on its ring's device"):
            frame.__dlpack__(dl_device=(2, 0))
        with pytest.raises(ValueError, match="not a stream"):
            frame.__dlpack__(stream=7)
        for request in ({"stream": "x"}, {"max_version": 1}, {"colour": 1}):
            with pytest.raises(TypeError, match="__dlpack__"):
                frame.__dlpack__(**request)
        with pytest.raises(TypeError, match="only keyword"):
            frame.__dlpack__(None)
        assert not hasattr(frame, "__cuda_array_interface__")


@pytest.mark.parametrize("dtype", ["<u2", "u2", "=i8", "|u1", ">i1", "f2", "<c8", np.dtype("<f4")])
def test_a_frame_has_the_shape_and_the_type_that_numpy_means(dtype):
    with gpup2p.Ring((3, 2), dtype) as ring:
        frame = next(ring)
        assert frame.shape == (3, 2)
        assert frame.dtype == np.from_dlpack(frame).dtype == np.dtype(dtype)


def test_a_record_tells_a_short_frame(tmp_path, monkeypatch):
    (tmp_path / "frames").write_bytes(b"0123456789")
    monkeypatch.setenv("GPUP2P_SOFTWARE_FILE", str(tmp_path / "frames"))
    with gpup2p.Ring(8) as ring:
        parts = [bytes(frame.data[: frame.record().length]) for frame in islice(ring, 2)]
        assert next(ring).record().sequence == 2
    assert parts == [b"01234567", b"89"]


def test_a_free_running_card_reports_its_losses():
    with SoftwareCard() as card, gpup2p.Ring(1, free_running=True) as ring:
        card.send(ring, b"a")
        first = next(ring)
        assert not first.overwritten()
        card.write(ring.slot_addresses[1], b"b")
        card.signal(ring.marker_address, 10)
        newest = next(ring)
        assert (newest.number, newest.dropped_before, bytes(newest.data)) == (9, 8, b"b")
        assert first.overwritten()


def test_a_frame_tells_its_sequence_and_whether_it_is_short_or_damaged():
    with SoftwareCard() as card, gpup2p.Ring(16) as ring:
        for sequence, length, flags in [(7, 16, 0), (10, 5, 0), (11, 0, 1)]:
            card.send(ring, b"x", gpup2p.Record(sequence, length=length, flags=flags))
        reports = [(f.sequence, f.dropped_before, f.length, f.damaged) for f in islice(ring, 3)]
    assert reports == [(7, 0, 16, False), (10, 2, 5, False), (11, 0, 16, True)]
    assert ring.counts == gpup2p.Counts(delivered=3, dropped=2, overwritten=0, damaged=1)
