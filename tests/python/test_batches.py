# SPDX-License-Identifier: MIT
"""Batches, and the newest frame."""

import random
import time
from itertools import islice

import gpup2p
import numpy as np
import pytest
from live import WORDS, check_newest
from support import credit, eventually, pattern


@pytest.mark.parametrize("seed", range(24))
def test_a_loop_over_batches_sees_every_frame_with_any_number_of_slots(seed):
    chance = random.Random(seed)
    n, words = chance.randint(1, 6), chance.choice([3, 1024, 1500])
    overlap, slots = chance.randrange(n), chance.randint(n, 2 * n + 1)
    with gpup2p.Ring(words, "u4", slots=slots, marker_start=2**32 - 9) as ring:
        for count, batch in enumerate(islice(ring.batches(n, overlap=overlap), 12)):
            array, first = np.from_dlpack(batch), count * (n - overlap)
            numbers = list(range(first, first + n))
            assert (batch.number, batch.sequence, batch.shape) == (first, first, (n, words))
            assert array.tobytes() == b"".join(pattern(number, words) for number in numbers)
            assert [batch.record(index).sequence for index in range(n)] == numbers
            assert (batch.length, batch.dropped_before) == (array.nbytes, 0)


def test_a_batch_is_its_slots_and_the_overlap_is_kept_from_the_card():
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(4096, slots=8) as ring:
        for number in range(8):
            card.send(ring, bytes([number]), gpup2p.Record(number + 1 + number // 4, user=number))
        batches = ring.batches(3, overlap=1)
        with next(batches) as batch:
            card.write(ring.slot_addresses[1], b"x")
            assert batch.numpy()[:, 0].tobytes() == b"\0x\2"
            assert credit(card, ring) == 0
        assert credit(card, ring) == 2
        batch = next(batches)
        assert (batch.dropped_before, batch.record(-1).user) == (1, 4)
        with pytest.raises(IndexError, match="no record 3"):
            batch.record(3)
        ring.reset()


def test_the_timeout_of_a_batch_is_that_of_each_frame(monkeypatch):
    monkeypatch.setenv("GPUP2P_SOFTWARE_FPS", "50")
    with gpup2p.Ring(1, slots=64, timeout=0.5) as ring:
        assert next(ring.batches(32)).shape == (32, 1)
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(1, timeout=0.01) as ring:
        card.send(ring, b"x")
        batches = ring.batches(2)
        with pytest.raises(gpup2p.Error, match="did not finish frame 1"):
            next(batches)
        card.send(ring, b"y")
        assert bytes(next(batches).data) == b"xy"


def test_batches_that_are_kept_end_in_an_error_that_says_so():
    with gpup2p.Ring(1, slots=5, timeout=0.3) as ring:  # noqa: SIM117
        with pytest.raises(gpup2p.Error, match="frame 0 or an array made from it is still in use"):
            list(ring.batches(2))


def test_the_largest_ring_has_a_record_for_each_slot():
    with gpup2p.Ring(1024, "u4", slots=65536) as ring:
        batch = next(islice(ring.batches(32768), 1, None))
        assert batch.record(-1).sequence == 65535
        assert batch.numpy()[-1].tobytes() == pattern(65535, 1024)


@pytest.mark.parametrize(
    ("n", "overlap", "words"), [(0, 0, "n is 0"), (5, 0, "has 4 slots"), (2, 2, "overlap is 2")]
)
def test_a_bad_batch_is_refused_at_once(n, overlap, words):
    with gpup2p.Ring(1) as ring, pytest.raises(gpup2p.Error, match=words):
        ring.batches(n, overlap)


def test_a_slow_model_gets_frames_that_are_fresh_and_intact():
    def model(frame):
        time.sleep(0.05)
        return bytes(frame.data) == pattern(frame.number, WORDS)

    check_newest(model)


def test_the_newest_frames_may_be_kept_while_the_card_goes_on():
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(1, keep="newest") as ring:
        kept = []
        for number in range(60):
            eventually(lambda number=number: card.send(ring, bytes([number])))
            if number % 10 == 9:
                kept.append(next(ring))
        assert ring.next(0) is None
    facts = [(frame.data[0], frame.dropped_before, frame.overwritten()) for frame in kept]
    assert facts == [(number, 9, False) for number in range(9, 60, 10)]
