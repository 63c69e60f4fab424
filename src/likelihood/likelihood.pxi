# What a source of sums asks of a model. A likelihood sees rows and linear predictors, never X.

from libc.stdint cimport uint64_t

cdef enum Curvature:
    NO_CURVATURE
    OBSERVED
    EXPECTED  # never indefinite
    WORKING  # least squares on a transformed response, whose solution is a first guess

cdef enum:
    ROW_VECTORS = 8  # that `Rows` has with one predictor

cdef struct Rows:
    Py_ssize_t n
    double* y
    double* weight
    double* trials
    double* eta  # predictor a at a * BLOCK, as is `score`
    double* deviance  # this and the next three lie one after the other
    double* remainder
    double* score  # this and `curvature` carry the weights
    double* curvature  # predictors a >= b at (a (a + 1) / 2 + b) * BLOCK

cdef struct Totals:  # every field is a sum over rows
    double deviance
    double remainder  # what else the parameters add to minus twice the log-likelihood
    double penalty
    double pearson
    double resolution  # curvature times the squared size of eta, which sets the rounding noise
    double n_near_bound
    uint64_t checksum

cdef struct Survey:  # of the response, before any fit; all fields but one are sums over rows
    double weight
    double y  # this and the next six are weighted
    double y_size
    double y_square
    double zeros
    double offset
    double exposure  # exp(offset)
    double constant  # the part of the log-likelihood that the deviance leaves out
    double largest  # of counts
    double n_outside
    double n_fractional
    double n_binary  # of a binomial response, the rows that are 0 or 1
    uint64_t fingerprint


cdef class Likelihood:
    cdef readonly Py_ssize_t n_predictors
    cdef readonly bint unit_free  # a change of 1 in eta means the same whatever the unit of y
    cdef bint multiplicative  # the first offset is the log of a factor of the mean
    cdef bint canonical  # observed and expected curvature are the same
    cdef bint fixed_information  # the expected curvature does not depend on eta
    cdef bint reports_observed  # standard errors come from the observed curvature
    cdef readonly bint quadratic  # the curvature does not depend on eta

    cdef void evaluate(self, Rows* rows, Curvature kind, Totals* totals) noexcept nogil:
        """Fill in score and curvature; a deviance that is not finite marks an infeasible eta."""

    cdef int check(self) except -1 nogil:
        """After a pass, raise what `evaluate` could not."""
        return 0

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        """Add the fields that depend on the family."""

    cdef void learn(self, const Survey* survey) noexcept nogil:
        """Take note of the whole response, before the first `evaluate`."""

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        """A feasible eta to give every row."""
        return 0


cdef inline Rows rows_in(double* space, Py_ssize_t n_predictors) noexcept nogil:
    cdef Rows rows
    rows.n, rows.y = 0, space
    rows.weight, rows.trials, rows.eta = rows.y + BLOCK, rows.y + 2 * BLOCK, rows.y + 3 * BLOCK
    rows.deviance = rows.eta + n_predictors * BLOCK
    rows.remainder, rows.score = rows.deviance + BLOCK, rows.deviance + 2 * BLOCK
    rows.curvature = rows.score + n_predictors * BLOCK
    return rows


cdef int prepare_rows(Rows* rows, Py_ssize_t n_predictors, Arena arena) except -1 nogil:
    cdef Py_ssize_t n_pairs = n_predictors * (n_predictors + 1) // 2
    rows[0] = rows_in(arena.doubles((5 + 2 * n_predictors + n_pairs) * BLOCK), n_predictors)
    return 0


cdef inline void add_totals(Totals* totals, const Totals* more) noexcept nogil:
    totals.deviance += more.deviance
    totals.remainder += more.remainder
    totals.penalty += more.penalty
    totals.pearson += more.pearson
    totals.resolution += more.resolution
    totals.n_near_bound += more.n_near_bound
    totals.checksum += more.checksum


cdef inline void add_survey(Survey* survey, const Survey* more) noexcept nogil:
    survey.weight += more.weight
    survey.y += more.y
    survey.y_size += more.y_size
    survey.y_square += more.y_square
    survey.zeros += more.zeros
    survey.offset += more.offset
    survey.exposure += more.exposure
    survey.constant += more.constant
    survey.largest = max(survey.largest, more.largest)
    survey.n_outside += more.n_outside
    survey.n_fractional += more.n_fractional
    survey.n_binary += more.n_binary
    survey.fingerprint += more.fingerprint
