/* SPDX-License-Identifier: MIT */
#pragma once

/* Marks what libp2p.so exports; all else is hidden. */
#define P2P_API __attribute__((visibility("default")))
/* Keeps a private member of an exported class hidden. */
#define P2P_LOCAL __attribute__((visibility("hidden")))
