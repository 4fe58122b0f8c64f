// SPDX-License-Identifier: MIT
#include "memory/copy/routines.hpp"

#ifdef __x86_64__
#include <smmintrin.h>

namespace p2p::detail {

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
