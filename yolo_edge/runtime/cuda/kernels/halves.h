// FP16 conversions. The compiler that makes the PTX has no cuda_fp16.h.
#pragma once

__device__ __forceinline__ unsigned to_half(float value) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

__device__ __forceinline__ float from_half(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

__device__ __forceinline__ unsigned to_halves(float low, float high) {
    return to_half(low) | to_half(high) << 16;
}
