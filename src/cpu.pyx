# cython: language_level=3
"""Which builds of the kernel this processor can run. Compiled for the baseline."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #  define HAS(feature) (__builtin_cpu_supports(feature) != 0)
    #else
    #  define HAS(feature) 0
    #endif
    #define HAS_V3 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define HAS_V4 (HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl") \\
                    && HAS("avx512cd"))
    """
    bint HAS_V3, HAS_V4


def supported_levels():
    """Slowest first."""
    return ("baseline", "x86_64_v3", "x86_64_v4")[:1 + HAS_V3 + (HAS_V3 and HAS_V4)]
