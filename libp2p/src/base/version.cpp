// SPDX-License-Identifier: MIT
#include <p2p/version.h>

// The build reads this string from the numbers in version.h.
const char* p2p_version() { return P2P_LIBRARY_VERSION; }
