/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The version of these headers, and of the library that a program has loaded. For C and C++.
 */
#pragma once

#include <p2p/export.h>

/** The first number of the headers' version. */
#define P2P_VERSION_MAJOR 0
/** The second number of the headers' version. */
#define P2P_VERSION_MINOR 3
/** The third number of the headers' version. */
#define P2P_VERSION_PATCH 0

/** Packs a version into one number, for `#if P2P_VERSION >= P2P_MAKE_VERSION(0, 2, 0)`. */
#define P2P_MAKE_VERSION(major, minor, patch) (((major) << 16) | ((minor) << 8) | (patch))
/** The headers' version, as packed by P2P_MAKE_VERSION(). */
#define P2P_VERSION P2P_MAKE_VERSION(P2P_VERSION_MAJOR, P2P_VERSION_MINOR, P2P_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Returns the loaded library's version as a static string, such as "0.3.0". It may be newer than
 * the headers that the program was built with.
 */
P2P_API const char* p2p_version(void);

#ifdef __cplusplus
}
#endif
