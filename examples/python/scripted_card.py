#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Plays the card's part, to test how a program sees a pause and a loss. It needs no hardware."""

import gpup2p

with gpup2p.SoftwareCard() as card, gpup2p.Ring(4, peer="software") as ring:
    assert ring.next(timeout=0.1) is None
    card.send(ring, b"abcd", gpup2p.Record(sequence=1))
    card.send(ring, b"efgh", gpup2p.Record(sequence=4))
    print(next(ring).dropped_before, "and", next(ring).dropped_before, "lost")
