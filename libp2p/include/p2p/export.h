/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Symbol visibility for libp2p's own declarations. Applications do not need these macros.
 */
#pragma once

/** Marks a declaration that `libp2p.so` exports. Everything else is hidden. */
#define P2P_API __attribute__((visibility("default")))

/** Hides a private member of an exported class. */
#define P2P_LOCAL __attribute__((visibility("hidden")))
