# A vector register as a type. This is the only C in the kernel: Cython cannot declare such a
# type, but writes +, - and * on it as it does for a double.

cdef extern from * nogil:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #  if defined(__AVX512F__)
    #    define LANES 8
    #    define EVERY_OTHER(k) k, k + 2, k + 4, k + 6, k + 8, k + 10, k + 12, k + 14
    #  elif defined(__AVX__)
    #    define LANES 4
    #    define EVERY_OTHER(k) k, k + 2, k + 4, k + 6
    #  else
    #    define LANES 2
    #    define EVERY_OTHER(k) k, k + 2
    #  endif
    typedef double vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    typedef long long lane_numbers __attribute__((vector_size(8 * LANES)));
    #  if defined(__clang__)
    #    define alternate(a, b, k) __builtin_shufflevector(a, b, EVERY_OTHER(k))
    #  else
    #    define alternate(a, b, k) __builtin_shuffle(a, b, (lane_numbers){EVERY_OTHER(k)})
    #  endif
    #  define widen(address) __builtin_convertvector(*(const floats*)(address), vector)
    #  define splat(x) ((x) - (vector){0})
    #  define prefetch(address) __builtin_prefetch(address)
    #else
    #  define LANES 1
    typedef double vector;
    #  define alternate(a, b, k) (a)
    #  define widen(address) (*(address))
    #  define splat(x) (x)
    #  define prefetch(address)
    #endif
    #define LOG2_LANES ((LANES > 1) + (LANES > 2) + (LANES > 4))
    """
    enum: LANES, LOG2_LANES
    ctypedef double vector
    vector splat(double x)
    vector widen(const float* address)
    vector alternate(vector a, vector b, int first)  # lanes first, first + 2, ... of a then b
    void prefetch(const void* address)
