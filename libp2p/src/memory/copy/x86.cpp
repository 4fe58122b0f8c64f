// SPDX-License-Identifier: MIT
#include "memory/copy/routines.hpp"

#ifdef __x86_64__
#include <immintrin.h>

namespace p2p::detail {

// The stores are in order, but the source is prefetched one block ahead, from the block's pages in
// turn. The CPU's own prefetcher follows each page separately, so this keeps more reads in flight.
[[gnu::target("avx2")]] void store_avx2(std::byte* to, const std::byte* from, std::size_t size) {
    constexpr std::size_t line = CopyRoutine::line;
    constexpr std::size_t page = 4096;
    constexpr std::size_t pages = 4;
    constexpr std::size_t block = pages * page;
    auto* out = reinterpret_cast<__m256i*>(to);
    const auto* in = reinterpret_cast<const __m256i*>(from);
    for (std::size_t done = 0; done != size; done += line, in += 2, out += 2) {
        const std::size_t turn = done % block / line;
        const std::size_t next_block = done - done % block + block;
        const std::size_t ahead = next_block + turn % pages * page + turn / pages * line;
        if (ahead < size)
            __builtin_prefetch(from + ahead);
        const __m256i a = _mm256_loadu_si256(in);
        const __m256i b = _mm256_loadu_si256(in + 1);
        _mm256_stream_si256(out, a);
        _mm256_stream_si256(out + 1, b);
    }
}

[[gnu::target("avx2")]] void load_avx2(std::byte* to, const std::byte* from, std::size_t size) {
    auto* out = reinterpret_cast<__m256i*>(to);
    const auto* in = reinterpret_cast<const __m256i*>(from);
    for (; size != 0; size -= CopyRoutine::line, in += 2, out += 2) {
        const __m256i a = _mm256_stream_load_si256(in);
        const __m256i b = _mm256_stream_load_si256(in + 1);
        _mm256_storeu_si256(out, a);
        _mm256_storeu_si256(out + 1, b);
    }
}

[[gnu::target("sse4.1")]] void store_sse41(std::byte* to, const std::byte* from, std::size_t size) {
    auto* out = reinterpret_cast<__m128i*>(to);
    const auto* in = reinterpret_cast<const __m128i*>(from);
    for (; size != 0; size -= CopyRoutine::line, in += 4, out += 4) {
        const __m128i a = _mm_loadu_si128(in);
        const __m128i b = _mm_loadu_si128(in + 1);
        const __m128i c = _mm_loadu_si128(in + 2);
        const __m128i d = _mm_loadu_si128(in + 3);
        _mm_stream_si128(out, a);
        _mm_stream_si128(out + 1, b);
        _mm_stream_si128(out + 2, c);
        _mm_stream_si128(out + 3, d);
    }
}

// All four loads of a cache line come before the stores. The first load fetches the line into a
// streaming buffer, from which a store could evict it.
[[gnu::target("sse4.1")]] void load_sse41(std::byte* to, const std::byte* from, std::size_t size) {
    auto* out = reinterpret_cast<__m128i*>(to);
    auto* in = reinterpret_cast<__m128i*>(const_cast<std::byte*>(from));
    for (; size != 0; size -= CopyRoutine::line, in += 4, out += 4) {
        const __m128i a = _mm_stream_load_si128(in);
        const __m128i b = _mm_stream_load_si128(in + 1);
        const __m128i c = _mm_stream_load_si128(in + 2);
        const __m128i d = _mm_stream_load_si128(in + 3);
        _mm_storeu_si128(out, a);
        _mm_storeu_si128(out + 1, b);
        _mm_storeu_si128(out + 2, c);
        _mm_storeu_si128(out + 3, d);
    }
}

} // namespace p2p::detail
#endif
