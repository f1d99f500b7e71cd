#pragma once

// NVRTC's built-in declarations, for the host compiler. One thread runs at a time, so the atomics need no
// synchronization. Only NVRTC's overloads are declared, so a call that it rejects also fails here.

#include "thread.hpp"

// NOLINTBEGIN: the names are CUDA's
static const cuda_emulator::Thread* emulator_thread;

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes)
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define threadIdx (emulator_thread->thread)
#define blockIdx (emulator_thread->block)
#define blockDim (emulator_thread->block_size)
#define gridDim (emulator_thread->grid_size)
#define __cvta_global_to_generic(address) ((void*)(address))
#define __syncthreads() emulator_thread->synchronize(__LINE__, false)
#define __cluster_barrier_arrive() ((void)0)
#define __cluster_barrier_wait() emulator_thread->synchronize(__LINE__, true)
#define __syncwarp(mask) ((void)emulator_thread->exchange(__LINE__, mask, 0, -1))
#define __activemask() emulator_thread->find_active_lanes(__LINE__)
#define __any_sync(mask, vote) (emulator_thread->exchange(__LINE__, mask, (vote) != 0, -1) != 0)
#define __shfl_sync(mask, value, lane, width)                                                                \
    emulator_thread->exchange(__LINE__, mask, value, (threadIdx.x % 32 & -(width)) + ((lane) & ((width) - 1)))
#define memcpy __builtin_memcpy
#define printf __builtin_printf

#define EMULATOR_MATH(name)                                                                                  \
    template <class... A>                                                                                    \
    static inline float name##f(A... a) {                                                                    \
        return __builtin_##name##f(a...);                                                                    \
    }                                                                                                        \
    template <class... A>                                                                                    \
    static inline double name(A... a) {                                                                      \
        return __builtin_##name(a...);                                                                       \
    }
EMULATOR_MATH(fabs)
EMULATOR_MATH(fmin)
EMULATOR_MATH(fmax)
EMULATOR_MATH(fmod)
EMULATOR_MATH(fma)
EMULATOR_MATH(sqrt)
EMULATOR_MATH(floor)
EMULATOR_MATH(ceil)
EMULATOR_MATH(trunc)
EMULATOR_MATH(rint)

#define EMULATOR_ATOMIC(name, T, result)                                                                     \
    static inline T name(T* address, T value) {                                                              \
        const T old = *address;                                                                              \
        *address = (T)(result);                                                                              \
        return old;                                                                                          \
    }
#define EMULATOR_ORDERED_ATOMICS(T)                                                                          \
    EMULATOR_ATOMIC(atomicMin, T, value < old ? value : old)                                                 \
    EMULATOR_ATOMIC(atomicMax, T, value > old ? value : old)
#define EMULATOR_INTEGER_ATOMICS(T)                                                                          \
    EMULATOR_ORDERED_ATOMICS(T)                                                                              \
    EMULATOR_ATOMIC(atomicAdd, T, (unsigned long long)old + value)                                           \
    EMULATOR_ATOMIC(atomicAnd, T, old& value)                                                                \
    EMULATOR_ATOMIC(atomicOr, T, old | value)                                                                \
    EMULATOR_ATOMIC(atomicXor, T, old ^ value)                                                               \
    EMULATOR_ATOMIC(atomicExch, T, value)                                                                    \
    static inline T atomicCAS(T* address, T expected, T value) {                                             \
        return atomicExch(address, *address == expected ? value : *address);                                 \
    }
EMULATOR_INTEGER_ATOMICS(int)
EMULATOR_INTEGER_ATOMICS(unsigned)
EMULATOR_INTEGER_ATOMICS(unsigned long long)
EMULATOR_ORDERED_ATOMICS(long long)
EMULATOR_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
EMULATOR_ATOMIC(atomicAdd, double, old + value)

// The hardware's f32 atomic addition on global memory flushes subnormals to zero.
static inline float emulator_flush_subnormal(float x) {
    return __builtin_fabsf(x) < 0x1p-126F ? __builtin_copysignf(0, x) : x;
}
EMULATOR_ATOMIC(atomicAdd, float,
                emulator_flush_subnormal(emulator_flush_subnormal(old) + emulator_flush_subnormal(value)))

extern "C" __attribute__((visibility("hidden"))) void cudaGraphSetConditional(unsigned long long handle,
                                                                              unsigned value) {
    *(unsigned*)handle = value;
}

template <class Parameter>
Parameter emulator_deduce_parameter(void (*)(Parameter));
// NOLINTEND
