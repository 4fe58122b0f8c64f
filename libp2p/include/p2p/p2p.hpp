// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/marker.hpp>
#include <p2p/software_card.hpp>
