# cython: cdivision=True
# The gamma function by way of the error of Stirling's formula. Likelihoods written with it lose
# no digits to cancelling log-gammas, whether counts and shapes are 0.01 or 1e9.

from numeric.elementary cimport cubic, log_ratio

cdef struct Stirling:  # lgamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, and two derivatives
    double value
    double slope
    double curve


cdef inline Stirling stirling_error(double x) noexcept nogil:
    """For x > 0, without branches. The series needs z >= 8, so a smaller x moves up by 8."""
    cdef double z = x + 8 if x < 8 else x
    cdef double r = 1 / z, s = r * r, s4 = (s * s) * (s * s)
    cdef double value = r * (cubic(s, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680) + s4 * cubic(
        s, 1.0 / 1188, -691.0 / 360360, 1.0 / 156, -3617.0 / 122400))
    cdef double slope = -s * (cubic(s, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240) + s4 * cubic(
        s, 1.0 / 132, -691.0 / 32760, 1.0 / 12, -3617.0 / 8160))
    cdef double curve = r * s * (cubic(s, 1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30) + s4 * cubic(
        s, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510))
    # The factors x, x + 1, ... x + 7 pair up as u, u + 6, u + 10 and u + 12.
    cdef double u = x * (x + 7), outer = u * (u + 12), inner = (u + 6) * (u + 10)
    cdef double inverse = 1 / (outer * inner), rise = 2 * x + 7
    cdef double a = (u + 12) * inner * inverse, b = (u + 10) * outer * inverse
    cdef double c = (u + 6) * outer * inverse, d = u * inner * inverse
    cdef double pairs = a + b + c + d, inverse_x = a * (x + 7), growth = log_ratio(z, x)
    cdef double moved_value = (x - 0.5) * growth - log_ratio(outer * inner * s4, 1) - 8
    cdef double moved_slope = growth + 0.5 * (inverse_x - r) - rise * pairs
    cdef double moved_curve = (rise * rise * (a * a + b * b + c * c + d * d) - 2 * pairs
                               + r + 0.5 * s - inverse_x * (1 + 0.5 * inverse_x))
    cdef Stirling result
    result.value = value + (moved_value if x < 8 else 0)
    result.slope = slope + (moved_slope if x < 8 else 0)
    result.curve = curve + (moved_curve if x < 8 else 0)
    return result
