# SPDX-License-Identifier: MIT
"""How a ring starts, waits, fails and ends."""

import asyncio
import contextlib
import gc
import math
import os
import pickle
import signal
import subprocess
import sys
import time
from itertools import islice

import gpup2p
import numpy
import pytest
from endings import WAYS, end_at_random
from gpup2p import SoftwareCard
from support import credit, once_waiting, pattern


def test_the_card_is_started_with_the_addresses_and_stopped_once():
    calls = []
    with gpup2p.Ring(8, slots=3, start=calls.append, stop=lambda: calls.append("stop")) as ring:
        assert calls == [ring]
        assert len({*ring.slot_addresses, ring.marker_address, ring.credit_address}) == 5
    ring.close()
    assert calls == [ring, "stop"]
    assert list(ring) == []


def test_an_exception_in_start_or_in_the_loop_stops_the_card():
    stops = []
    with pytest.raises(ZeroDivisionError):
        gpup2p.Ring(8, start=lambda ring: 1 / 0, stop=lambda: stops.append(1))
    with pytest.raises(KeyError), gpup2p.Ring(8, stop=lambda: stops.append(2)):
        raise KeyError
    assert stops == [1, 2]


def test_a_failed_stop_is_reported():
    with pytest.raises(ZeroDivisionError):
        gpup2p.Ring(8, stop=lambda: 1 / 0).close()
    for result in (False, numpy.False_, 0):
        with pytest.raises(gpup2p.Error, match="returned a false value"):
            gpup2p.Ring(8, stop=lambda result=result: result).close()


def test_a_ring_in_a_cycle_of_references_is_collected_and_stopped():
    stops = []

    class Camera:
        def __init__(self):
            self.ring = gpup2p.Ring(8, stop=self.stop)

        def stop(self):
            stops.append(self.ring.frame_size)

    Camera()
    gc.collect()
    assert stops == [8]


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)


def test_a_forked_worker_gets_an_error_and_takes_no_frame():
    done = run("""
import gpup2p, os
with gpup2p.Ring(8) as ring:
    next(ring)
    if os.fork() == 0:
        try:
            next(ring)
        except gpup2p.Error as error:
            print(error.cause, flush=True)
        os._exit(0)
    os.wait()
    print(next(ring).number)""")
    assert done.stdout == b"this forked process has only a copy of its parent's ring\n1\n"


def test_a_daemon_thread_that_wakes_during_the_exit_does_not_abort():
    # The thread sleeps in a copy of its own when the interpreter begins to end.
    done = run("""
import gpup2p, sys, threading, time
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
def copy(frame):
    while True:
        frame.copy()
        busy.set()
busy, sys.slow = threading.Event(), Slow()
threading.Thread(target=copy, args=[next(gpup2p.Ring(1 << 24))], daemon=True).start()
busy.wait()
sys.exit(7)""")
    assert (done.returncode, done.stderr) == (7, b"")


def test_a_timeout_can_be_tried_again():
    with SoftwareCard() as card, gpup2p.Ring(1, timeout=0.01) as ring:
        with pytest.raises(gpup2p.Error, match="did not finish frame 0"):
            next(ring)
        card.send(ring, b"x")
        assert bytes(next(ring).data) == b"x"


def test_next_returns_nothing_in_a_pause_and_after_the_end():
    with SoftwareCard() as card, gpup2p.Ring(1, timeout=0.001) as ring:
        assert (ring.next(0), ring.next(0.05), ring.cancelled) == (None, None, False)
        with pytest.raises(gpup2p.Error, match="did not finish frame 0"):
            ring.next()
        for timeout in (30, math.inf):
            once_waiting(card.send, ring, b"x")
            assert bytes(ring.next(timeout).data) == b"x"
        for timeout in (-1, math.nan):
            with pytest.raises(gpup2p.Error, match="timeout is"):
                ring.next(timeout)
        ring.cancel()
        assert (ring.next(), ring.cancelled) == (None, True)
    assert ring.next(1) is None


def test_a_reset_restarts_the_card_from_frame_0_with_the_same_addresses():
    calls = []

    def start(ring):
        calls.append((card.load(ring.marker_address), credit(card, ring)))
        card.send(ring, bytes([len(calls)]))

    options = {"start": start, "stop": lambda: calls.append("stop"), "marker_start": 7}
    with SoftwareCard() as card, gpup2p.Ring(1, **options) as ring:
        for failure in (ring.cancel, lambda: card.signal(ring.marker_address, 99), lambda: None):
            frame = next(ring)
            assert (frame.number, bytes(frame.data)) == (0, bytes([len(calls)]))
            failure()
            with contextlib.suppress(gpup2p.Error):
                ring.next(0)
            ring.reset()
            assert (ring.counts.delivered, ring.cancelled) == (0, False)
            with pytest.raises(ValueError, match="released"):
                frame.numpy()
    assert calls == [(7, 7), "stop"] * 4
    with pytest.raises(gpup2p.Error, match="closed"):
        ring.reset()


def test_a_reset_is_refused_while_an_array_or_another_thread_uses_the_ring():
    def reset_and_cancel():
        try:
            ring.reset()
        except gpup2p.Error as error:
            calls.append(error.cause)
        ring.cancel()

    calls = []
    with SoftwareCard() as card, gpup2p.Ring(1, stop=lambda: calls.append("stop")) as ring:
        card.send(ring, b"x")
        array = next(ring).numpy()
        with pytest.raises(gpup2p.Error, match="array of frame 0"):
            ring.reset()
        del array
        once_waiting(reset_and_cancel)
        assert list(ring) == []
        assert calls == ["reset() and another call are using the ring at once"]


def test_a_stop_function_that_fails_in_a_reset_is_reported():
    with gpup2p.Ring(1, stop=lambda: 1 / 0) as ring, pytest.raises(ZeroDivisionError):
        ring.reset()


def test_frames_cross_the_wrap_of_the_marker():
    with gpup2p.Ring(4, "uint32", slots=3, marker_start=2**32 - 5) as ring:
        assert [bytes(f.data) for f in islice(ring, 12)] == [pattern(n, 4) for n in range(12)]
        with SoftwareCard() as card:
            assert 7 <= card.load(ring.marker_address) <= 10


def test_the_figures_count_frames_and_losses_in_seconds():
    with SoftwareCard() as card, gpup2p.Ring(1) as ring:
        assert ring.stats() == ("flowing", 0, 0, 4, 0, 0, 0, 0, 0, None, None, None)
        begun = time.monotonic()
        for sequence in (1, 4, 5):
            card.send(ring, b"x", gpup2p.Record(sequence))
        next(ring), next(ring)
        stats = ring.stats()
        assert (stats.frames, stats.fill, stats.delivered, stats.dropped) == (3, 1, 2, 2)
        assert 0 < stats.max_latency < time.monotonic() - begun
    assert (ring.stats().status, ring.stats().delivered) == ("closed", 2)


def test_the_software_card_keeps_to_its_credit_and_its_memory():
    with SoftwareCard() as card, gpup2p.Ring(2, "u2", slots=2) as ring:
        data = numpy.arange(4, dtype="u2")
        assert [card.send(ring, data[n::2]) for n in (0, 1, 0)] == [True, True, False]
        assert card.read(ring.slot_addresses[1], 4) == data[1::2].tobytes()
        for words, call in {
            "a frame has 4 bytes": lambda: card.send(ring, data),
            "use a playout ring": lambda: card.receive(ring),
            "address is -1": lambda: card.load(-1),
        }.items():
            with pytest.raises(gpup2p.Error, match=words):
                call()
        with pytest.raises(gpup2p.Error) as caught:
            card.read(ring.slot_addresses[0], 1 << 30)
        assert caught.value.code == "bad_range"
    with pytest.raises(gpup2p.Error, match="closed"):
        card.unplug()


def test_a_revocation_is_raised_by_a_copy_or_else_by_the_end():
    with SoftwareCard() as card, gpup2p.Ring(1) as ring:
        card.send(ring, b"x")
        frame = next(ring)
        card.unplug()
        with pytest.raises(gpup2p.Error, match="revoked"):
            frame.copy()
    with SoftwareCard() as card, pytest.raises(gpup2p.Error, match="revoked"), gpup2p.Ring(1):
        card.unplug()


@pytest.mark.parametrize("ending", ["del ring; print('later')", "", "raise KeyError"])
def test_a_ring_that_is_never_closed_stops_its_card_but_not_from_a_forked_child(ending):
    program = f"""
import gpup2p, os, sys
ring = gpup2p.Ring(8, stop=lambda: print("stop"))
array = next(ring).data
if os.fork() == 0:
    sys.exit()
print(os.wait()[1])
{ending}"""
    done = run(program)
    assert done.stdout.split() == [b"0", b"stop", *([b"later"] if "del" in ending else [])]
    assert done.returncode == ("raise" in ending)


def test_a_wait_lets_other_threads_run():
    with SoftwareCard() as card, gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(card.send, ring, b"x")
        assert bytes(next(ring).data) == b"x"


@pytest.mark.parametrize("way", ["cancel", "close"])
def test_another_thread_can_end_the_iteration(way):
    with SoftwareCard(), gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(getattr(ring, way))
        assert list(ring) == []


# A wait listens for signals only after its first 25 ms.
early_and_late = pytest.mark.parametrize("delay", [0, 0.2])


@early_and_late
def test_ctrl_c_ends_a_wait(delay):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with SoftwareCard(), gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(os.kill, os.getpid(), signal.SIGINT, delay=delay)
        with pytest.raises(KeyboardInterrupt) as caught:
            next(ring)
    assert caught.value.__context__ is None  # it did not wait for the timeout


@early_and_late
def test_a_signal_during_a_wait_still_reaches_the_event_loop(delay):
    async def main():
        received = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, received.set)
        with SoftwareCard() as card, gpup2p.Ring(1, timeout=30) as ring:
            once_waiting(
                lambda: (os.kill(os.getpid(), signal.SIGUSR1), card.send(ring, b"x")), delay=delay
            )
            assert bytes(next(ring).data) == b"x"
        await asyncio.wait_for(received.wait(), 60)

    asyncio.run(main())


def test_an_error_keeps_its_code_and_fix():
    with SoftwareCard(), gpup2p.Ring(1, timeout=0.01) as ring:
        with pytest.raises(gpup2p.Error) as caught:
            next(ring)
        error = pickle.loads(pickle.dumps(caught.value))
        assert error.code == "timed_out"
        assert error.cause.startswith("the card did not finish frame 0 within 10 ms; the marker is")
        assert str(error) == f"{error.cause}: {error.fix}"
        assert "check that the card is running" in error.fix


def test_a_wrong_marker_is_an_error():
    with SoftwareCard() as card, gpup2p.Ring(1) as ring:
        card.signal(ring.marker_address, 100)
        with pytest.raises(gpup2p.Error) as caught:
            next(ring)
    assert caught.value.code == "bad_marker"


def test_an_error_can_quote_any_bytes(monkeypatch):
    monkeypatch.setitem(os.environb, b"GPUP2P_SOFTWARE_FILE", b"/no/\xff")
    with pytest.raises(gpup2p.Error, match="cannot be read"):
        gpup2p.Ring(1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"shape": ()}, "shape is"),
        ({"shape": (4, 0)}, "in shape is 0"),
        ({"shape": (2**40, 2**40)}, "fits in memory"),
        ({"dtype": "rgb"}, "use one of int8"),
        ({"dtype": ">u2"}, "little-endian"),
        ({"slots": 65537}, "from 1 to 65536"),
        ({"direction": "up"}, "use one of capture, playout"),
        ({"keep": "oldest"}, "use one of every, newest"),
        ({"marker_start": 2**32}, "marker_start is 4294967296"),
        ({"device": "tpu"}, "device is 'tpu'"),
        ({"device": "cpu", "wait": "gpu"}, "needs a GPU"),
        ({"device": "gpu", "free_running": True}, "needs credits"),
        ({"device": "gpu:999"}, 'device="cpu"'),
        ({"memory": "disk"}, "use one of vram"),
        ({"timeout": math.nan}, "timeout is nan"),
        ({"peer": "nonsense"}, "nonsense"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(gpup2p.Error, match=words):
        gpup2p.Ring(**{"shape": 4, **arguments})


@pytest.mark.parametrize("way", WAYS)
def test_a_loop_that_ends_at_random_has_no_silent_stale_result(way):
    for seed in range(4):
        end_at_random(way, seed, lambda frame: frame.copy().tobytes)
