// SPDX-License-Identifier: MIT
#include "top.hpp"

#include <Vtop.h>

std::unique_ptr<gateware::Rtl> lab::make_rtl() {
    return std::make_unique<gateware::VerilatedRtl<Vtop>>();
}
