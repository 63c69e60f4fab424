# cython: cdivision=True
# Elementary functions without branches or tables, so that loops over them vectorise, which
# loops over libm's do not. Each conditional expression becomes a blend.

from libc.math cimport INFINITY, M_PI, NAN, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x = 0
    memcpy(&x, &bits, 8)
    return x


cdef inline double nearest_integer(double x) noexcept nogil:
    """For |x| < 2^51: adding 1.5 * 2^52 leaves no bits for a fraction."""
    return (x + 6755399441055744.0) - 6755399441055744.0


cdef inline double power_of_two(double k) noexcept nogil:
    """For a whole k from -1022 to 1023."""
    return from_bits(to_bits(k + (6755399441055744.0 + 1023)) << 52)


cdef inline double cubic(double x, double a, double b, double c, double d) noexcept nogil:
    return (a + b * x) + (x * x) * (c + d * x)


cdef inline double reduced_expm1(double x, double k) noexcept nogil:
    """exp(r) - 1 for r = x - k log 2 within log(2) / 2 of 0; the series' next term is 4e-18."""
    # The first part of log 2 has 21 trailing zero bits, so its product with k is exact.
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r4 = (r * r) * (r * r)
    cdef double p = cubic(r, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800.0)
    p = p * r4 + cubic(r, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880)
    p = p * r4 + cubic(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120)
    return r + (r * r) * p


cdef inline double exp(double x) noexcept nogil:
    x = -746.0 if x < -746.0 else x  # already 0
    x = 710.0 if x > 710.0 else x  # already infinite
    cdef double k = nearest_integer(x * 1.4426950408889634)
    cdef double half = nearest_integer(0.5 * k)  # two factors reach subnormals and infinity
    return (1 + reduced_expm1(x, k)) * power_of_two(half) * power_of_two(k - half)


cdef inline double expm1(double x) noexcept nogil:
    x = -40.0 if x < -40.0 else x  # already -1
    x = 710.0 if x > 710.0 else x
    cdef double k = nearest_integer(x * 1.4426950408889634)
    cdef double half_scale = power_of_two(k - 1 if k < 1024 else 1022)
    cdef double value = 2 * (half_scale * reduced_expm1(x, k) + (half_scale - 0.5))
    return value if k < 1024 else 2 * value


cdef inline double odd_series(double s, double z) noexcept nogil:
    """s (1 + z/3 + z^2/5 + ...): atanh(s) at z = s^2 and atan(s) at z = -s^2, for |s| <= 0.21."""
    cdef double z4 = (z * z) * (z * z)
    cdef double p = 1.0 / 19 + z * (1.0 / 21 + z * (1.0 / 23))
    p = p * z4 + cubic(z, 1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17)
    p = p * z4 + cubic(z, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9)
    return s + (s * z) * p


cdef inline uint64_t octaves(double a, double b) noexcept nogil:
    """2048 + a whole number within 0.59 of log2(a / b), from the bit patterns."""
    return ((to_bits(a) >> 1) - (to_bits(b) >> 1) + (<uint64_t>4097 << 50)) >> 51


cdef inline double log_from_parts(uint64_t octave, double s) noexcept nogil:
    """(octave - 2048) log 2 + log((1 + s) / (1 - s))."""
    cdef double k = from_bits(octave | to_bits(4503599627370496.0)) - (4503599627370496.0 + 2048)
    return k * 0.6931471805599453 + 2 * odd_series(s, s * s)


cdef inline double log_ratio(double a, double b) noexcept nogil:
    """log(a / b) for positive a and b, with b from 1e-307 to 1e307; keeps its digits at a ~ b."""
    cdef uint64_t octave = octaves(a, b)
    cdef double scaled = from_bits(to_bits(a) - ((octave - 2048) << 52))
    return log_from_parts(octave, (scaled - b) / (scaled + b))


cdef inline double log(double x) noexcept nogil:
    cdef double scale = 18014398509481984.0 if x < 1e-300 else 1.0  # 2^54 lifts subnormals
    cdef double value = log_ratio(x * scale, scale)
    value = value if x < INFINITY else x
    return value if x > 0 else (-INFINITY if x == 0 else NAN)


cdef inline double log1p_fraction(double x) noexcept nogil:
    """log(1 + x) for x from -0.3 to 1."""
    cdef double halved = 1.0 if x > 0.45 else 0.0
    cdef double s = (x - halved) / (x + 2 + halved)
    return halved * 0.6931471805599453 + 2 * odd_series(s, s * s)


cdef inline double log1p(double x) noexcept nogil:
    cdef double lowered = x if x < 1e300 else x / 1024  # or the sum below would overflow
    cdef uint64_t octave = octaves(1 + lowered, 1)
    cdef double scale = from_bits((octave - 1025) << 52)
    cdef double value = log_from_parts(octave, (lowered - (scale - 1)) / (lowered + (scale + 1)))
    value = value if x < 1e300 else (value + 6.931471805599453 if x < INFINITY else x)
    return value if x > -1 else (-INFINITY if x == -1 else NAN)


cdef inline double arccot(double x) noexcept nogil:
    """atan(1 / |x|)."""
    x = fabs(x)
    cdef double small = x if x < 1 else 1 / x
    # Turn back by 0, pi / 8 or pi / 4, whichever is nearest.
    cdef double tangent = 0.0 if small < 0.2 else (0.41421356237309503 if small < 0.67 else 1.0)
    cdef double angle = 0.0 if small < 0.2 else (M_PI / 8 if small < 0.67 else M_PI / 4)
    cdef double s = (small - tangent) / (1 + small * tangent)
    angle = angle + odd_series(s, -s * s)
    return M_PI / 2 - angle if x < 1 else angle


cdef inline double mills_ratio(double z) noexcept nogil:
    """The normal upper tail over the normal density, for z >= 0.

    The polynomial is mpmath.chebyfit of (z + 1) times that ratio in t, with 24 terms.
    """
    cdef double t = 1 - 10 / (z + 5)
    cdef double t4 = (t * t) * (t * t)
    cdef double p = cubic(t, 9.094218432472913e-09, 1.1281645525139734e-08,
                          -7.077031841982677e-10, -9.99802240829343e-10)
    p = p * t4 + cubic(t, 3.2054886338682205e-07, 4.92889412763629e-07,
                       -6.589393318333421e-08, -7.821049220473805e-08)
    p = p * t4 + cubic(t, -2.4805835828998953e-05, 2.2710081536644496e-05,
                       -1.7633721137504215e-07, -3.2780889332747656e-06)
    p = p * t4 + cubic(t, -0.0042012903289861386, 1.9530682704042314e-05,
                       0.00045704392266072, -0.00013437445842160464)
    p = p * t4 + cubic(t, -0.06617760077909461, 0.06150504584074597,
                       -0.03802659218586716, 0.016348231274349995)
    p = p * t4 + cubic(t, 1.1568486282918946, -0.2294875382521129,
                       0.07778159886873764, 0.02507217930161715)
    return p / (z + 1)
