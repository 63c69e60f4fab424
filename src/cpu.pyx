# cython: language_level=3
"""Which builds of the kernel this processor can run. Compiled for the baseline."""

# __builtin_cpu_supports would need a run-time library that Clang does not link on Windows.
cdef extern from *:
    """
    #if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
    #  include <cpuid.h>
    #  define cpuid(leaf, r) __get_cpuid_count(leaf, 0, r, r + 1, r + 2, r + 3)
    #  define xgetbv(r) __asm__ volatile("xgetbv" : "=a"(r[0]), "=d"(r[3]) : "c"(0))
    #else
    #  define cpuid(leaf, r)
    #  define xgetbv(r)
    #endif
    """
    void cpuid(unsigned int leaf, unsigned int* registers)
    void xgetbv(unsigned int* registers)

cdef enum:
    EAX, EBX, ECX


cdef bint has_bits(unsigned int word, tuple bits):
    return all([word >> bit & 1 for bit in bits])


cdef bint has_features(unsigned int leaf, int register, tuple bits):
    cdef unsigned int[4] registers = [0, 0, 0, 0]
    cpuid(leaf, registers)
    return has_bits(registers[register], bits)


cdef bint system_saves(tuple states):
    cdef unsigned int[4] registers = [0, 0, 0, 0]
    xgetbv(registers)
    return has_bits(registers[EAX], states)


def supported_levels():
    """Slowest first."""
    v3 = (has_features(1, ECX, (12, 22, 27, 28, 29))  # FMA, MOVBE, OSXSAVE, AVX, F16C
          and has_features(7, EBX, (3, 5, 8))  # BMI1, AVX2, BMI2
          and has_features(0x80000001U, ECX, (5,))  # LZCNT
          and system_saves((1, 2)))  # XMM, YMM
    v4 = (v3 and has_features(7, EBX, (16, 17, 28, 30, 31))  # AVX-512 F, DQ, CD, BW, VL
          and system_saves((5, 6, 7)))  # masks, ZMM
    return ("baseline", "x86_64_v3", "x86_64_v4")[:1 + v3 + v4]
