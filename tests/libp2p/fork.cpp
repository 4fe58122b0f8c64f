// SPDX-License-Identifier: MIT
// Which process owns the objects that fork() has copied, and what becomes of locks.
#include "rig.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/lifetime.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

using namespace p2p;
using namespace test;

namespace {

/// Runs `body` in a child, which is killed if it hangs.
pid_t spawn(const std::function<void()>& body) {
    const pid_t pid = ::fork();
    if (pid == 0) {
        ::alarm(20);
        body();
        ::_exit(0);
    }
    return pid;
}

int status_of(pid_t pid) {
    int status = -1;
    ::waitpid(pid, &status, 0);
    return status;
}

struct Pipe {
    Pipe() {
        std::array<int, 2> ends = {};
        if (::pipe(ends.data()) != 0)
            std::abort();
        out = detail::Fd(ends[0]);
        in = detail::Fd(ends[1]);
    }

    /// Returns what has been written, once all other processes have closed their ends.
    std::string drain() {
        in = {};
        std::string text;
        for (char each = 0; ::read(out.get(), &each, 1) == 1;)
            text += each;
        return text;
    }

    detail::Fd out, in;
};

/// A ring whose stop function writes the name of the process that calls it.
struct Stream {
    explicit Stream(const Pipe& log)
        : running(ring->start([](const Ring&) {},
                              [&] { return ::write(log.in.get(), &name, 1) == 1; })) {}

    void close() {
        running.reset();
        ring.reset();
    }

    char name = 'p';
    std::optional<FrameRing> ring = FrameRing::host(Peer::open("software"), {.frame_size = 4096});
    std::optional<StopGuard> running;
};

/// Returns who has called the stop function. The child ends its copy after the parent has exited.
std::string stoppers(const std::function<void(Stream&)>& in_parent,
                     const std::function<void(Stream&)>& in_child = &Stream::close) {
    Pipe log;
    CHECK(status_of(spawn([&] {
              Stream stream(log);
              Pipe exited; // getppid() changes before the parent's last thread has gone
              spawn([&] {
                  stream.name = 'c';
                  exited.drain();
                  in_child(stream);
              });
              in_parent(stream);
              ::_exit(0);
          })) == 0);
    return log.drain();
}

} // namespace

TEST_CASE("a child takes over only what its parent has left behind", "[fork]") {
    CHECK(stoppers([](Stream&) {}) == "c");
    CHECK(stoppers(&Stream::close) == "p");
    CHECK(stoppers([](Stream& stream) { (void)stream.running->stop(); }) == "p");
}

TEST_CASE("a daemon stays the owner when it forks a helper", "[fork]") {
    const auto with_helper = [](Stream& stream) {
        Pipe closed;
        spawn([&] {
            stream.name = 'h';
            closed.drain();
            stream.close();
        });
        stream.close();
    };
    CHECK(stoppers([](Stream&) {}, with_helper) == "c");
}

TEST_CASE("a child takes nothing over from a living parent that has closed its ring", "[fork]") {
    Pipe log;
    Pipe closed;
    Stream stream(log);
    const pid_t child = spawn([&] {
        stream.name = 'c';
        closed.drain();
        stream.close();
    });
    stream.close();
    closed.in = {};
    CHECK(status_of(child) == 0);
    CHECK(log.drain() == "p");
}

TEST_CASE("a child finds no lock held by a thread that it does not have", "[fork]") {
    struct Counter {
        int value = 0;
    };
    std::latch locked(1);
    std::latch forked(1);
    const std::jthread holder([&] {
        const detail::Locked<Counter> counter;
        locked.count_down();
        forked.wait();
    });
    locked.wait();
    const pid_t child = spawn([] { ++detail::Locked<Counter>()->value; });
    forked.count_down();
    CHECK(status_of(child) == 0);
}

TEST_CASE_METHOD(Rig, "a child can pin while its parent's software card writes", "[fork]") {
    const auto pin = Pin::host(peer, 16 << 20);
    const std::vector<std::byte> frame(pin.size());
    const std::jthread writer([&](const std::stop_token& stop) {
        while (!stop.stop_requested())
            card.write(pin.address(), frame);
    });
    for (int n = 0; n < 10; ++n)
        REQUIRE(status_of(spawn([&] { (void)Pin::host(peer, 4096); })) == 0);
}
