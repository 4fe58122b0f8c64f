// SPDX-License-Identifier: MIT
#include "grip.hpp"

#include <p2p/internal/threads.hpp>

#include <map>

namespace ocl {

namespace {

using Signs = std::map<const Grip*, Grips::Sign>;

thread_local bool is_own_thread = false;

} // namespace

std::shared_ptr<Grip> Grip::take(cl_command_queue queue, Mem mem, Event gate) {
    std::shared_ptr<Grip> grip(new Grip);
    grip->mem_ = std::move(mem);
    grip->gate_ = std::move(gate);
    Locked<Signs>()->emplace(grip.get(), Grips::Sign{queue, grip, grip->gone_.get_future()});
    return grip;
}

Grip::~Grip() {
    gate_.reset();
    mem_.reset();
    Locked<Signs>()->erase(this);
    gone_.set_value();
}

bool Grip::is_over() const { return finished || (is_watched_ && passed_()) || gate_status() < 0; }

void Grip::watch(std::function<bool()> passed) {
    passed_ = std::move(passed);
    is_watched_ = true;
}

Grips::Grips(cl_command_queue queue) {
    const Locked<Signs> all;
    for (const auto& [grip, sign] : *all) {
        if (sign.queue == queue)
            signs_.push_back(sign);
    }
}

void Grips::await_release() const {
    if (is_own_thread)
        return;
    for (const Sign& sign : signs_) {
        if (const auto grip = sign.grip.lock(); grip && !grip->is_over())
            continue;
        // The limit is for a caller in one of the runtime's callbacks, which may hold a lock that
        // the release needs.
        if (sign.gone.wait_for(std::chrono::seconds(2)) != std::future_status::ready)
            return;
    }
}

void start_own_thread(const char* name, std::function<void()> body) {
    p2p::detail::start_thread(name, [body = std::move(body)] {
        is_own_thread = true;
        body();
    });
}

} // namespace ocl
