// SPDX-License-Identifier: MIT
#pragma once

#include "owned.hpp"

#include <p2p/internal/command_card.hpp>

namespace gst {

/// The application's signal handlers. Each is empty if none is connected.
struct Handlers {
    std::function<bool(const GstStructure&)> start;
    std::function<bool()> stop;
};

/// Starts and stops the card through the application's handlers and the element's shell commands.
class Controls final : public p2p::detail::Card {
public:
    Controls(Handlers handlers, const std::string& start_command, const std::string& stop_command,
             GstCaps& caps);

    void start(const p2p::detail::RingLayout& layout, Failure fail) override;
    p2p::detail::Halt stop() override;

private:
    const Handlers handlers_;
    const Owned<GstCaps> caps_;
    p2p::detail::CommandCard commands_;
};

} // namespace gst
