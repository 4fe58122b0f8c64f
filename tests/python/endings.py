# SPDX-License-Identifier: MIT
"""Ends a loop at a random moment in every way, for the tests of each device."""

import contextlib
import gc
import random
import threading
import time

import gpup2p
from gpup2p import SoftwareCard
from support import pattern

WAYS = ["return", "break", "exception", "timeout", "cancel", "stop", "revocation"]
WORDS = 1024


class SoftwareSource:
    """Sends a number of frames from a thread."""

    def __init__(self, frames):
        self.frames, self.halted, self.card = frames, threading.Event(), SoftwareCard()
        self.thread = None

    def start(self, ring):
        self.thread = threading.Thread(target=self.send, args=[ring])
        self.thread.start()

    def send(self, ring):
        with contextlib.suppress(gpup2p.Error):  # a revoked card cannot reach the ring
            number = 0
            while number < self.frames and not self.halted.wait(0.0003):
                number += self.card.send(ring, pattern(number, WORDS))

    def stop(self):
        self.halted.set()
        self.thread.join()

    def revoke(self):
        self.card.unplug()

    def close(self):
        self.card.close()


def end_at_random(way, seed, read, source=SoftwareSource, pace=0.001, placement="host", **options):
    """`read` queues a copy of a frame, and returns a function that gets the bytes.

    `pace` is roughly the seconds that a frame takes, and `placement` is where the slots must be.
    """
    gc.collect()  # freeing an earlier ring waits for the GPU, which the card's thread must not do
    chance = random.Random(f"{way} {seed}")
    wanted, offered = chance.randint(1, 8), chance.randint(1, 11)
    leaves = way in ("return", "break", "exception")
    runs_dry = way == "timeout" or (leaves and offered < wanted)
    card, results, ender = source(offered), [], None

    def program():
        nonlocal ender
        patient = not runs_dry and (leaves or options.get("wait") != "gpu")
        timeout = 90 if patient else 100 * pace  # a close waits for the GPU's frames
        arguments = {"start": card.start, "stop": card.stop, "timeout": timeout, **options}
        with gpup2p.Ring(WORDS, "uint32", **arguments) as ring:
            assert ring.placement == placement
            ends = {"cancel": ring.cancel, "stop": ring.close, "revocation": card.revoke}
            if end := ends.get(way):
                ender = threading.Timer(chance.uniform(0, offered * pace), noting_errors, [end])
                ender.start()
            for frame in ring:
                results.append(read(frame))
                if leaves and len(results) == wanted:
                    if way == "return":
                        return
                    if way == "exception":
                        raise KeyError
                    break
                time.sleep(chance.uniform(0, pace))

    def noting_errors(action):
        try:
            action()
        except (gpup2p.Error, KeyError) as error:
            errors.append(error)

    errors = []
    noting_errors(program)
    if ender:
        ender.join()
    card.close()

    wrong = [n for n, result in enumerate(results) if result() != pattern(n, WORDS)]
    facts = (way, seed, wanted, offered, len(results), errors)
    if not errors or (options.get("wait") != "gpu" and way != "revocation"):
        assert not wrong, facts
        assert len(results) <= offered, facts
    if runs_dry or way in ("return", "break"):
        assert bool(errors) == runs_dry, facts
