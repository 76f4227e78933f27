// The headers of this folder are compiled once for each instruction set. The linker keeps one copy of an inline
// function for the whole program, maybe the widest. So all that they define is in an unnamed namespace, and they call
// builtins, never a function of the standard library.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__x86_64__)
#if __GNUC__ == 12  // It warns of the undefined operands inside its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#endif

namespace hetccl {
namespace {

#if defined(__AVX512F__)
inline constexpr size_t registerBytes = 64;
#elif defined(__AVX2__)
inline constexpr size_t registerBytes = 32;
#else
inline constexpr size_t registerBytes = 16;
#endif

template <class T, size_t Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};
template <class T, size_t Bytes = registerBytes>
using Vector = typename VectorOf<T, Bytes>::Type;

using Floats = Vector<float>;
using Words = Vector<int32_t>;
using Shorts = Vector<uint16_t, registerBytes / 2>;  ///< As many lanes as Floats.
using Octets = Vector<uint8_t, registerBytes / 4>;   ///< Likewise.

/// A whole vector, or at most 8 bytes into the first lanes of a zeroed one.
template <class V, size_t Bytes>
[[gnu::always_inline]] inline V load(const void* from) {
  if constexpr (Bytes == sizeof(V)) {
    V whole;
    __builtin_memcpy(&whole, from, Bytes);
    return whole;
  } else if constexpr (sizeof(V) == 4) {
    uint32_t part = 0;
    __builtin_memcpy(&part, from, Bytes);
    return V(part);
  } else {
    uint64_t part = 0;
    __builtin_memcpy(&part, from, Bytes);
    return V(Vector<uint64_t, sizeof(V)>{part});
  }
}

/// Past the cache, to an address that is a multiple of the vector's size.
template <class V>
[[gnu::always_inline]] inline void stream(void* to, V value) {
#if defined(__x86_64__)
  if constexpr (sizeof(V) == 64) _mm512_stream_si512(static_cast<__m512i*>(to), __m512i(value));
  if constexpr (sizeof(V) == 32) _mm256_stream_si256(static_cast<__m256i*>(to), __m256i(value));
  if constexpr (sizeof(V) == 16) _mm_stream_si128(static_cast<__m128i*>(to), __m128i(value));
  if constexpr (sizeof(V) == 8) _mm_stream_si64(static_cast<long long*>(to), int64_t(value));
  if constexpr (sizeof(V) == 4) _mm_stream_si32(static_cast<int*>(to), int32_t(value));
#else
  __builtin_memcpy(to, &value, sizeof value);  // Arm cores notice a run of whole lines by themselves.
#endif
}

/// Orders streamed stores before the release store that publishes them.
inline void fenceStreams() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

/// The first `Bytes` of a vector. Only whole ones are streamed.
template <size_t Bytes, class V>
[[gnu::always_inline]] inline void store(void* to, V value, bool streamed) {
  if (Bytes == sizeof(V) && streamed) return stream(to, value);
  __builtin_memcpy(to, &value, Bytes);
}

// Between 32-bit lanes and narrower ones that can hold their values. GCC would convert these lane by lane.
#if defined(__AVX512F__)
inline Words widen(Shorts lanes) { return Words(_mm512_cvtepu16_epi32(__m256i(lanes))); }
inline Words widen(Octets lanes) { return Words(_mm512_cvtepu8_epi32(__m128i(lanes))); }
inline Shorts signExtend(Octets lanes) { return Shorts(_mm256_cvtepi8_epi16(__m128i(lanes))); }
inline Shorts toShorts(Words lanes) { return Shorts(_mm512_cvtepi32_epi16(__m512i(lanes))); }
inline Octets toOctets(Words lanes) { return Octets(_mm512_cvtepi32_epi8(__m512i(lanes))); }
#elif defined(__AVX2__)
inline Words widen(Shorts lanes) { return Words(_mm256_cvtepu16_epi32(__m128i(lanes))); }
inline Words widen(Octets lanes) { return Words(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(int64_t(lanes)))); }
inline Shorts signExtend(Octets lanes) { return Shorts(_mm_cvtepi8_epi16(_mm_cvtsi64_si128(int64_t(lanes)))); }
inline Shorts toShorts(Words lanes) {
  return Shorts(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(lanes)), _mm256_extracti128_si256(__m256i(lanes), 1)));
}
inline Octets toOctets(Words lanes) {
  const auto shorts = __m128i(toShorts(lanes));
  return Octets(_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
}
#elif defined(__SSE2__)
inline Words widen(Shorts lanes) { return Words(_mm_unpacklo_epi16(_mm_cvtsi64_si128(int64_t(lanes)), __m128i{})); }
inline Words widen(Octets lanes) {
  return Words(_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(int32_t(lanes)), __m128i{}), __m128i{}));
}
inline Shorts toShorts(Words lanes) {
  return Shorts(_mm_cvtsi128_si64(_mm_packs_epi32(__m128i(lanes << 16 >> 16), __m128i{})));
}
inline Octets toOctets(Words lanes) {
  return Octets(_mm_cvtsi128_si32(_mm_packus_epi16(_mm_packs_epi32(__m128i(lanes), __m128i{}), __m128i{})));
}
#else
inline Words widen(Shorts lanes) { return __builtin_convertvector(lanes, Words); }
inline Words widen(Octets lanes) { return widen(__builtin_convertvector(lanes, Shorts)); }
inline Shorts toShorts(Words lanes) { return __builtin_convertvector(lanes, Shorts); }
inline Octets toOctets(Words lanes) { return __builtin_convertvector(toShorts(lanes), Octets); }
#endif

}  // namespace
}  // namespace hetccl
