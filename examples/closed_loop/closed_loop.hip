// SPDX-License-Identifier: MIT
// Controls 256 actuators. For each frame of sensor readings that the card writes, it gets a frame
// of commands to read. The GPU waits for the card, so no thread of the host is in the loop.
#include "../support/example.hpp"

constexpr unsigned channels = 256;

// A proportional-integral controller, whose integral leaks. Its goal is a reading of 0.
__global__ void control(const short* readings, int* integrals, int* commands) {
    const unsigned i = threadIdx.x;
    integrals[i] += readings[i] - integrals[i] / 64;
    commands[i] = -(readings[i] / 2 + integrals[i] / 8);
}

void close_the_loop(hipStream_t stream, unsigned long frames) {
    int* const integrals = zeros<int>(channels);
    auto card = p2p::Peer::open();
    p2p::StreamRing sensors(card, stream, {.frame_size = channels * sizeof(short)});
    p2p::StreamRing actuators(
        card, stream, {.frame_size = channels * sizeof(int), .direction = p2p::Direction::playout});
    auto reading = sensors.start(start_card, [&] { return stop_card(sensors); });
    auto driving = actuators.start(start_card, [&] { return stop_card(actuators); });

    // If the readings stop, this throws, and no command from an old frame is sent.
    auto step = [&](const p2p::StreamSlot& in, const p2p::StreamSlot& out) {
        control<<<1, channels, 0, stream>>>(in.data<short>(), integrals, out.data<int>());
    };
    sensors.run(actuators, step, {.frames = frames});
    actuators.drain();

    std::vector<int> last(channels); // what the card read last
    const p2p::Pin& slot = actuators.pins()[(frames - 1) % actuators.pins().size()];
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(last)),
                           slot.map().first(channels * sizeof(int)));
    for (const int command : last)
        std::cout << command << '\n';
}

int main(int argc, char** argv) { return run_example(argc, argv, "FRAMES", close_the_loop); }
