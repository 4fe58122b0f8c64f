// SPDX-License-Identifier: MIT
// Measures how many frames a second pass through next() in batches, beside the same kernels on one
// pinned range. There the host spins on the marker, and the stream writes a credit for each batch.
#include "by_hand.hpp"

#include <cmath>
#include <cstring>
#include <numbers>

using namespace bench;

namespace {

/// Where a batch is: from the slot `first` on, in a range of `slots` slots that it may wrap around.
struct Place {
    const void* range;
    unsigned first;
    unsigned slots;
    unsigned stride;
    unsigned number; ///< of its first frame
};

using BatchWork = std::function<void(const Place&)>;

struct Shape {
    unsigned frame_size;
    unsigned slots;
    p2p::Batch batch;
    unsigned batches; ///< in each sample
    unsigned turns;
};

/// Prints the row, and returns how many new frames each side has taken.
unsigned compare(const Session& cuda, Row row, const Shape& shape, const BatchWork& ours,
                 const BatchWork& baseline, const std::function<void(unsigned*)>& prepare = {}) {
    const p2p::Batch batch = shape.batch;
    const unsigned step = batch.frames - batch.overlap;
    const unsigned frames = step * or_rehearsed(shape.batches, 4);
    p2p::StreamRing ring = cuda.ring({.frame_size = shape.frame_size, .slots = shape.slots});
    Lane lane(cuda, ring);
    ByHand hand(cuda, lane, shape.frame_size);
    if (prepare) {
        std::ranges::for_each(lane.slots, prepare);
        std::ranges::for_each(hand.lane.slots, prepare);
    }

    Contender first{
        lane, frames, [&](unsigned left) {
            for (; left != 0; left -= step) {
                const p2p::StreamFrame all = ring.next(batch).value();
                ours({all.data(), 0, batch.frames, shape.frame_size, unsigned(all.number())});
            }
        }};
    Contender second{hand.lane, frames, [&](unsigned left) {
                         for (; left != 0; left -= step) {
                             hand.await(hand.taken + batch.frames);
                             baseline({hand.lane.slots.front(), hand.taken % shape.slots,
                                       shape.slots, hand.stride, hand.taken});
                             hand.queue_credit(hand.taken += step);
                         }
                     }};
    race(cuda, {&first, &second}, shape.turns, true);
    const double busy =
        std::max(first.card_seconds / first.seconds, second.card_seconds / second.seconds);
    require(busy < 0.8, "the card's thread was the limit of " + row.name);
    row.note = "the card was busy for " + std::to_string(std::lround(100 * busy)) + "% of the time";
    print_rates(row, first, second);
    return frames_of(first);
}

void read_all(const Session& cuda, const std::string& name, const Shape& shape) {
    const std::array readers = {Reader(cuda, shape.frame_size), Reader(cuda, shape.frame_size)};
    const auto work = [&](const Reader& reader) {
        return [&](const Place& at) {
            reader.queue(at.range, shape.batch.frames, at.first, at.slots, at.stride);
        };
    };
    const unsigned frames =
        compare(cuda, {.name = name}, shape, work(readers[0]), work(readers[1]));
    for (const Reader& reader : readers)
        reader.check(frames, shape.batch);
}

// A block has 2,048 samples of 16 bits: a tone with a period of 64, and the stamp as its first
// sample. A window is two blocks, and advances by one.
constexpr unsigned block_size = 4096;
constexpr unsigned samples = block_size / 2;
constexpr unsigned windows = 128;
constexpr const char* digitizer_kernels = R"(
// Each group reads one block, once, and writes it to both of its windows.
extern "C" __global__ void widen(const int4* range, unsigned first, unsigned slots, float4* to) {
    const unsigned block = blockIdx.x;
    const int4 in = range[(first + block) % slots * 256 + threadIdx.x];
    const float4 low = make_float4(short(in.x), in.x >> 16, short(in.y), in.y >> 16);
    const float4 high = make_float4(short(in.z), in.z >> 16, short(in.w), in.w >> 16);
    float4* const at = to + block * 1024 + threadIdx.x * 2;
    if (block != gridDim.x - 1)
        at[0] = low, at[1] = high;
    if (block != 0)
        at[-512] = low, at[-511] = high;
}
// Bins 0 and 1 are the sum and the difference of the stamps, and bin 64 is the tone.
extern "C" __global__ void verify(const float2* spectra, unsigned number, unsigned* good) {
    const float2* const bins = spectra + threadIdx.x * 2049;
    const float older = 1 + (number + threadIdx.x) % 1009;
    const float newer = 1 + (number + threadIdx.x + 1) % 1009;
    if (fabsf(bins[0].x - older - newer) < 0.4f && fabsf(bins[1].x - older + newer) < 0.4f &&
        fabsf(bins[64].y / (-100 * 2048) - 1) < 0.01f)
        atomicAdd(good, 1);
})";

/// A plan of cuFFT, which is loaded at run time so that the benchmark builds without CUDA.
struct Transform {
    static void* library() {
        for (const char* name : {"libcufft.so.12", "libcufft.so.11", "libcufft.so",
                                 "/usr/local/cuda/lib64/libcufft.so"}) {
            if (void* const found = ::dlopen(name, RTLD_NOW))
                return found;
        }
        return nullptr;
    }

    Transform(void* cufft, const Session& cuda) {
        constexpr int real_to_complex = 0x2a;
        p2p::detail::Function<int*, int, int, int> make;
        p2p::detail::Function<int, void*> set_stream;
        p2p::detail::bind(make, cufft, "cufftPlan1d", nullptr);
        p2p::detail::bind(set_stream, cufft, "cufftSetStream", nullptr);
        p2p::detail::bind(execute, cufft, "cufftExecR2C", nullptr);
        make(&plan, 2 * samples, real_to_complex, windows);
        set_stream(plan, cuda.gpu.stream().handle);
    }

    int plan = 0;
    p2p::detail::Function<int, void*, void*> execute;
};

void digitizer(const Session& cuda) {
    void* const cufft = is_rehearsal() ? nullptr : Transform::library();
    if (cufft == nullptr)
        return skip("batch_frames", "it needs cuFFT");
    const Transform transform(cufft, cuda);
    const gpu::Owned module = cuda.gpu.build(digitizer_kernels);
    void* const widen = cuda.gpu.kernel(module, "widen");
    void* const verify = cuda.gpu.kernel(module, "verify");
    const gpu::Owned signal = cuda.device_memory(sizeof(float) * 2 * samples * windows);
    const gpu::Owned spectra = cuda.device_memory(sizeof(float) * 2 * (samples + 1) * windows);
    const gpu::Owned good = cuda.device_memory(sizeof(unsigned));
    const BatchWork work = [&](const Place& at) {
        cuda.gpu.launch(widen, windows + 1, 256, at.range, at.first, at.slots, signal.get());
        transform.execute(transform.plan, signal.get(), spectra.get());
        cuda.gpu.launch(verify, 1, windows, spectra.get(), at.number, good.get());
    };

    // The card's stamp is a word, and so makes the second sample 0. Each half period matches that.
    std::array<std::int16_t, samples> tone = {};
    for (unsigned i = 0; i < samples; ++i)
        tone.at(i) =
            i % 32 == 1 ? 0 : std::int16_t(std::lround(100 * std::sin(std::numbers::pi * i / 32)));
    const unsigned frames =
        compare(cuda, {.name = "batch_frames", .at_least = 0.95},
                {block_size, 1024, {.frames = windows + 1, .overlap = 1}, 1000, 31}, work, work,
                [&](unsigned* slot) { std::memcpy(slot, tone.data(), block_size); });
    require(cuda.fetch(good) == 2 * frames, "a spectrum was wrong");
}

} // namespace

int main() {
    if (!has_cuda("batch_frames"))
        return 0;
    const Session cuda;
    digitizer(cuda);
    read_all(cuda, "batch_frames_odd", {1000, 100, {.frames = 37, .overlap = 5}, 1000, 15});
    read_all(cuda, "batch_frames_65536_slots",
             {4096, or_rehearsed(65536, 250), {.frames = 100}, 2000, 7});
    read_all(cuda, "batch_frames_64mib",
             {or_rehearsed(64 << 20, 64 << 10), 5, {.frames = 2, .overlap = 1}, 20, 3});
}
