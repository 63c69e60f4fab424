# The row functions that each build of the kernel hands to glmfast.cython_api.

cdef struct Exports:
    void (*predictors)(int, const double*, Py_ssize_t, double*) noexcept nogil
    void (*means)(int, const double*, Py_ssize_t, double*, double*) noexcept nogil
    void (*variances)(int, double, const double*, Py_ssize_t, double*) noexcept nogil
    void (*deviances)(int, double, const double*, const double*, Py_ssize_t, double*) noexcept nogil
