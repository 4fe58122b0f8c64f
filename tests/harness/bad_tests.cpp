// SPDX-License-Identifier: MIT
// Catch2 cases that the harness must not count as passed. tests/harness/run picks them by name.
#include "support/catch.hpp"

#include <cstdlib>

TEST_CASE("sound") { CHECK(std::getenv("PATH") != nullptr); }
TEST_CASE("empty") {}
TEST_CASE("exits") { std::_Exit(0); }
TEST_CASE("skips") { SKIP_TEST("it feels like it"); }
