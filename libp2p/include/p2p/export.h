/* SPDX-License-Identifier: MIT */
#pragma once

/* Marks what libp2p.so exports; all else is hidden. */
#define P2P_API __attribute__((visibility("default")))
