// SPDX-License-Identifier: MIT
#pragma once

#include "ports.hpp"

namespace lab {

/// top.cpp defines this, and the launcher compiles it with the RTL.
std::unique_ptr<gateware::Rtl> make_rtl();

} // namespace lab
