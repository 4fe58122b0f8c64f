# SPDX-License-Identifier: MIT
"""When a frame to play is sent, and when it is not."""

import contextlib
import gc
import random
import threading
import warnings
from itertools import islice

import gpup2p
import pytest
from support import once_waiting

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def card():
    with gpup2p.SoftwareCard() as card:
        yield card


@pytest.fixture
def ring(card):
    with gpup2p.Ring(1, direction="playout") as ring:
        yield ring


def sent(card, ring):
    return b"".join(iter(lambda: card.receive(ring), None))


@contextlib.contextmanager
def playing(card, **options):
    """Returns a ring whose card reads on a thread of its own, and what that has read."""
    played, halted, threads = bytearray(), threading.Event(), []

    def play(ring):
        while not halted.wait(0.001):
            played.extend(card.receive(ring) or b"")

    def start(ring):
        threads.append(threading.Thread(target=play, args=[ring]))
        threads[0].start()

    def stop():
        halted.set()
        threads[0].join()

    with gpup2p.Ring(1, direction="playout", start=start, stop=stop, **options) as ring:
        yield ring, played


def test_each_round_of_a_loop_sends_its_frame_and_so_does_the_last(card, ring):
    for number, frame in enumerate(islice(ring, 3)):
        assert sent(card, ring) == (bytes([number - 1]) if number else b"")
        frame.numpy()[:] = number
    assert sent(card, ring) == b"\2"
    for frame in ring:
        frame.data[0] = 9
        break
    assert sent(card, ring) == b"\11"


@pytest.mark.parametrize("end", ["drain", "close"])
def test_an_array_holds_its_frame_back_only_until_the_ring_drains_or_closes(card, end):
    with playing(card, slots=2, marker_start=2**32 - 3) as (ring, played):
        for frame, value in zip(ring, b"a long text", strict=False):
            array = frame.numpy()
            array[:] = value
        assert len(played) < 11
        assert getattr(ring, end)() in (True, None)
        assert played == b"a long text"


def test_arrays_that_a_loop_has_collected_are_not_sent_before_they_are_filled(card, ring):
    arrays = [frame.numpy() for frame in islice(ring, 3)]
    assert sent(card, ring) == b""
    for number in range(3):
        arrays[number][:] = number
    arrays.clear()
    assert sent(card, ring) == b"\0\1\2"


def test_a_frame_that_was_skipped_or_discarded_is_offered_again(card, ring):
    for value, frame in zip(b"a-b+c", ring, strict=False):
        if value != ord("-"):
            frame.data[0] = value
        if value == ord("+"):
            frame.discard()
    ring.next().release()
    assert (sent(card, ring), ring.next().number) == (b"abc", 3)


def test_an_exception_that_leaves_a_loop_or_a_with_statement_discards_the_frame(card, ring):
    with pytest.raises(KeyError):
        for number, frame in enumerate(ring):
            array = frame.numpy()
            array[:] = number
            if number == 2:
                raise KeyError
    with pytest.raises(KeyError), ring.next() as frame:
        frame.data[0] = 7
        raise KeyError
    del array, frame
    assert (sent(card, ring), ring.next().number) == (b"\0\1", 2)


def interrupt_a_function(ring):
    frame = ring.next()
    frame.data[0] = 1
    raise KeyError


def interrupt_a_kept_iterator(ring):
    frames = iter(ring)
    for frame in frames:
        frame.data[0] = 1
        raise KeyError


@pytest.mark.parametrize("fill", [interrupt_a_function, interrupt_a_kept_iterator])
def test_a_frame_that_may_have_been_interrupted_is_not_sent_and_a_warning_says_so(card, ring, fill):
    with contextlib.suppress(KeyError):
        fill(ring)
    gc.collect()
    with pytest.warns(RuntimeWarning, match="was not sent"):
        assert ring.next().number == 0
    assert sent(card, ring) == b""


def test_an_exception_that_abandons_a_generator_sends_nothing(card, ring):
    with contextlib.suppress(KeyError):
        for frame in (frame for frame in ring):
            frame.data[0] = 1
            raise KeyError
    del frame
    with warnings.catch_warnings():  # whether the exception can be seen depends on Python's version
        warnings.simplefilter("ignore")
        assert (sent(card, ring), ring.next().number) == (b"", 0)


def test_the_end_does_not_send_a_frame_that_is_still_being_filled(card):
    with pytest.warns(RuntimeWarning, match="was not sent"), playing(card) as (ring, played):
        for value in b"ab":
            frame = ring.next()
            frame.data[0] = value
            if value == ord("a"):
                frame.release()
    assert played == b"a"


def test_frames_reach_the_card_in_order_however_they_are_released(card, ring):
    chance = random.Random(1)
    for _ in range(20):
        frames, done, played = [ring.next() for _ in range(4)], set(), b""
        for place in chance.sample(range(4), 4):
            with frames[place] as frame:
                array = frame.numpy()
                array[:] = frame.number
            done.add(place)
            played += sent(card, ring)
            assert len(played) == min({0, 1, 2, 3, 4} - done)
        assert played == bytes(frame.number for frame in frames)


@pytest.mark.parametrize("way", ["discard", "keep"])
def test_a_gap_before_a_frame_that_was_sent_is_an_error(card, way):
    with (
        pytest.raises(gpup2p.Error, match="frame 0 was not filled"),
        playing(card) as (ring, played),
    ):
        first = ring.next()
        with ring.next() as second:
            second.data[0] = 1
        if way == "discard":
            first.discard()
    assert played == b""


def test_a_drain_waits_for_the_card(card):
    with gpup2p.Ring(1, direction="playout", timeout=0.05) as ring:
        with ring.next() as frame:
            frame.data[0] = 1
        assert not ring.drain(0)
        with pytest.raises(gpup2p.Error, match="did not finish frame 0"):
            ring.drain()
        once_waiting(card.receive, ring)
        assert ring.drain(30)


def test_a_batch_is_played_across_the_end_of_the_ring(card):
    with playing(card, slots=5) as (ring, played):
        for batch in islice(ring.batches(3), 7):
            batch.numpy()[:, 0] = range(batch.number, batch.number + 3)
    assert played == bytes(range(21))


def test_an_array_of_a_batch_that_was_sent_cannot_reach_a_later_one(card, ring):
    with next(batches := ring.batches(2)) as first:
        old = first.numpy()
        old[:] = 1
    with next(batches) as second:
        second.numpy()[:] = 2
        assert old.tobytes() == b"\1\1"
    assert sent(card, ring) == b"\1\1\2\2"


def test_what_makes_no_sense_in_one_direction_is_refused(ring):
    with pytest.raises(BufferError, match="would not fill"):
        ring.next().__dlpack__(copy=True)
    with pytest.raises(gpup2p.Error, match="overlap is 1"):
        ring.batches(2, overlap=1)
    with pytest.raises(ValueError, match=r"use ring.next\(\)"):
        list(islice(ring, 2))[0].numpy()
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(1) as capture:
        card.send(capture, b"x")
        with pytest.raises(gpup2p.Error, match="cannot be discarded"):
            next(capture).discard()
