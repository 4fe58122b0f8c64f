// SPDX-License-Identifier: MIT
// Has rocFFT transform captured frames behind the GPU's wait, and compares each result with a
// direct DFT. In the lab the frames come from the card. With the software peer, they come from this
// program.
#include "bench/support/driver.hpp"
#include "tests/support/card.hpp"

#include <dlfcn.h>

#include <complex>
#include <iostream>
#include <numbers>
#include <random>

namespace {

constexpr std::size_t points = 4096;
constexpr unsigned frames = 6;
using Signal = std::vector<std::complex<float>>;

template <typename... Args>
void rocfft(const std::string& name, Args... args) {
    static void* const library = ::dlopen("librocfft.so.0", RTLD_NOW);
    const std::string symbol = "rocfft_" + name;
    using Function = p2p::detail::Function<Args...>;
    Function{symbol.c_str(), reinterpret_cast<typename Function::Pointer>(
                                 ::dlsym(library, symbol.c_str()))}(args...);
}

/// Returns the error's size, relative to that of the exact transform.
double error_of(const Signal& result, const Signal& signal) {
    std::vector<std::complex<double>> turns(points);
    for (std::size_t n = 0; n < points; ++n)
        turns[n] = std::polar(1.0, -2 * std::numbers::pi * double(n) / points);
    double error = 0;
    double size = 0;
    for (std::size_t k = 0; k < points; ++k) {
        std::complex<double> sum;
        for (std::size_t n = 0; n < points; ++n)
            sum += std::complex<double>(signal[n]) * turns[n * k % points];
        error += std::norm(sum - std::complex<double>(result[k]));
        size += std::norm(sum);
    }
    return std::sqrt(error / size);
}

} // namespace

int main() try {
    constexpr std::size_t size = points * sizeof(Signal::value_type);
    const bench::Driver hip(p2p::GpuApi::hip);
    void* plan = nullptr;
    void* settings = nullptr;
    void* spectrum = nullptr;
    constexpr int out_of_place = 1;
    constexpr int complex_forward = 0;
    constexpr int single = 0;
    rocfft("setup");
    rocfft("plan_create", &plan, out_of_place, complex_forward, single, 1UL, &points, 1UL, nullptr);
    rocfft("execution_info_create", &settings);
    rocfft("execution_info_set_stream", settings, hip.stream().handle);
    hip.calls.allocate(&spectrum, size);

    const auto card = test::Card::open();
    p2p::StreamRing ring(p2p::Peer::open(), hip.stream(),
                         {.frame_size = size,
                          .slots = 2,
                          .timeout = std::chrono::minutes(5),
                          .wait = p2p::StreamWait::gpu});
    const auto running = ring.start([](const p2p::Ring&) {}, [] {});
    std::mt19937 random;
    std::normal_distribution<float> noise;
    double worst = 0;
    for (unsigned number = 0; number < frames; ++number) {
        Signal signal(points);
        for (auto& sample : signal)
            sample = {noise(random), noise(random)};
        const auto* words = reinterpret_cast<const std::uint32_t*>(signal.data());
        const auto frame = ring.next();
        void* slot = frame.value().data();
        rocfft("execute", plan, &slot, &spectrum, settings);
        card->write(ring.slot_addresses()[frame->slot()].value, {words, words + size / 4});
        card->signal(ring.marker_address().value, number + 1);
        hip.finish();
        Signal result(points);
        hip.calls.download(result.data(), spectrum, size, hip.stream().handle);
        hip.finish();
        const double error = error_of(result, signal);
        worst = error <= worst ? worst : error;
        if (!(error < 1e-6))
            throw std::runtime_error("frame " + std::to_string(number) + " is off by " +
                                     std::to_string(error));
    }
    std::cout << frames << " transforms of frames in " << to_string(ring.pins()[0].info().placement)
              << " are right to " << worst << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
