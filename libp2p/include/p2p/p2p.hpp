// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/copy.hpp>
#include <p2p/ring.hpp>
#include <p2p/software_card.hpp>
#include <p2p/version.h>
#include <p2p/wait.hpp>
