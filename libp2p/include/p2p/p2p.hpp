// SPDX-License-Identifier: MIT
/// @file
/// Includes all of libp2p's C++20 interface except `<p2p/rocm.hpp>` and `<p2p/mailbox.hpp>`.
/// Everything is in the namespace `p2p`. Failures throw `p2p::Error`, and a timeout is a return
/// value. docs/rings.md is an introduction.
#pragma once

#include <p2p/copy.hpp>
#include <p2p/ring.hpp>
#include <p2p/software_card.hpp>
#include <p2p/stream_ring.hpp>
#include <p2p/version.h>
#include <p2p/wait.hpp>
