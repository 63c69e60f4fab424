# The likelihood of a family and a link: one linear predictor.

cimport cython
from libc.math cimport INFINITY, fabs

from numeric.elementary cimport log, nearest_integer
from numeric.products cimport PAD, dot, padded, total
from numeric.stirling cimport stirling_error


cdef inline double weighted_sum(double* values, const Rows* rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.n, padded(rows.n, PAD)):
        values[i] = 0
    return dot(values, rows.weight, rows.n)


cdef inline bint is_fractional(double count) noexcept nogil:
    """The allowance is for a proportion that was typed with a few digits, times its trials."""
    return (fabs(count - nearest_integer(count)) > 1e-3) & (count < 1e15)


@cython.final
cdef class GlmLikelihood(Likelihood):
    """`barrier` adds that multiple of -2 log(distance of eta from each bound) as a penalty."""

    cdef Family family
    cdef Link link
    cdef double shape
    cdef readonly double lower, upper  # eta lies strictly between them
    cdef readonly double mean, unit  # of y, and the size of an ordinary eta
    cdef readonly double y_size
    cdef bint with_pearson
    cdef public double barrier
    cdef public double floor  # added to each row's curvature, for rows where that underflows

    def __cinit__(self, str family, str link, bint with_pearson=False, double shape=0):
        self.shape = shape
        self.family, self.link = FAMILIES.index(family), LINKS.index(link)
        self.n_predictors, self.with_pearson, self.unit = 1, with_pearson, 1
        self.unit_free = self.link == LOG or self.link >= LOGIT
        self.multiplicative = self.link == LOG
        self.quadratic = self.family == GAUSSIAN and self.link == IDENTITY
        self.fixed_information = self.family == GAMMA and self.link == LOG
        self.canonical = (
            self.quadratic
            or self.family == BINOMIAL and self.link == LOGIT
            or self.family == POISSON and self.link == LOG
            or self.family == GAMMA and self.link in (INVERSE, NEGATIVE_INVERSE)
            or self.family == INVERSE_GAUSSIAN and self.link == INVERSE_SQUARED
        )
        self.lower, self.upper = -INFINITY, INFINITY
        if self.link == NEGATIVE_INVERSE or self.family == BINOMIAL and self.link == LOG:
            self.upper = 0
        elif not is_signed(self.family) and not self.unit_free:
            self.lower, self.upper = 0, 1 if self.family == BINOMIAL else INFINITY

    cdef void evaluate(self, Rows* rows, Curvature kind, Totals* totals) noexcept nogil:
        cdef Means means
        cdef Terms terms
        cdef double scratch[BLOCK]
        cdef Py_ssize_t i, n = rows.n
        cdef double unit = self.unit_free
        cdef const double* eta = rows.eta
        cdef const double* weight = rows.weight
        cdef const double* curvature = (&terms.observed[0] if kind == OBSERVED
                                        else &terms.expected[0])
        cdef double* score_out = rows.score
        cdef double* curvature_out = rows.curvature
        if kind == WORKING:
            self.guess_predictors(rows, scratch)
            find_terms(self.family, self.link, self.shape, rows.y, scratch, n, &means, &terms)
            for i in range(n):
                terms.score[i] += terms.expected[i] * (scratch[i] - eta[i])
        else:
            find_terms(self.family, self.link, self.shape, rows.y, eta, n, &means, &terms)
        for i in range(n):
            score_out[i], curvature_out[i] = weight[i] * terms.score[i], weight[i] * curvature[i]
            scratch[i] = terms.expected[i] * (eta[i] * eta[i] + unit)
        for i in range(n if self.floor else 0):
            curvature_out[i] += self.floor
        totals.resolution += weighted_sum(scratch, rows)
        totals.deviance += weighted_sum(terms.deviance, rows)
        if self.with_pearson:
            find_pearson_terms(self.family, &terms, n, scratch)
            totals.pearson += weighted_sum(scratch, rows)
        if kind != WORKING and self.lower > -INFINITY:
            self.keep_inside(rows, self.lower, 1, totals)
        if kind != WORKING and self.upper < INFINITY:
            self.keep_inside(rows, self.upper, -1, totals)
        if self.family == GAUSSIAN and self.link == INVERSE:  # a mean changes sign at infinity
            for i in range(n):
                totals.n_near_bound += fabs(eta[i]) > 1e10 * self.unit

    cdef void keep_inside(self, Rows* rows, double bound, double side,
                          Totals* totals) noexcept nogil:
        cdef double logs[BLOCK]
        cdef double room, barrier = self.barrier, near = 1e-7 * self.unit
        cdef Py_ssize_t i, n_outside = 0, n_near = 0, n = rows.n
        for i in range(n):
            room = side * (rows.eta[i] - bound)
            n_outside += room <= 0
            n_near += room < near
        totals.n_near_bound += n_near
        if n_outside:
            totals.deviance = INFINITY
        if barrier:
            for i in range(padded(n, PAD)):
                room = side * (rows.eta[i] - bound) if i < n else self.unit
                logs[i] = log(room / self.unit)
                rows.score[i] += barrier * side / room
                rows.curvature[i] += barrier / (room * room)
            totals.penalty -= 2 * barrier * total(logs, n)

    cdef void guess_predictors(self, const Rows* rows, double* eta) noexcept nogil:
        """The link of each response, drawn away from the values where it is infinite."""
        cdef double mu[BLOCK]
        cdef Py_ssize_t i
        cdef double y, small = 0.1 * self.y_size, centre = self.inner_mean()
        cdef double share = 0.5 if has_zeros(self.family) else 0
        cdef bint signed_mean = is_signed(self.family) and self.link != LOG
        for i in range(rows.n):
            y = rows.y[i] + share * (centre - rows.y[i])
            mu[i] = y if (y > 0) | (signed_mean & (y < 0)) else small
        find_predictors(self.link, mu, rows.n, eta)

    cdef double inner_mean(self) noexcept nogil:
        """The mean of y if the link can take it."""
        if self.family == BINOMIAL:
            return self.mean if 0 < self.mean < 1 else 0.5
        if self.mean > 0 or self.quadratic or self.link == INVERSE and self.mean < 0:
            return self.mean
        return 0.1 * self.y_size

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        cdef double eta = 0, mu = self.inner_mean()
        find_predictors(self.link, &mu, 1, &eta)
        return eta

    @property
    def is_unbounded(self):
        return self.lower == -INFINITY and self.upper == INFINITY

    @property
    def constant_predictor(self):
        return self.constant_start(0)

    cdef void learn(self, const Survey* survey) noexcept nogil:
        self.mean = survey.y / survey.weight
        self.y_size = survey.y_size / survey.weight if survey.y_size > 0 else 1
        self.unit = 1 if self.unit_free else fabs(self.constant_start(0))

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        cdef double constants[BLOCK]
        cdef double events[BLOCK]
        cdef double failures[BLOCK]
        cdef const double* y = rows.y
        cdef const double* trials = rows.trials
        cdef Family family = self.family
        cdef double theta = self.shape, largest = survey.largest
        cdef Py_ssize_t i, n_outside = 0, n_fractional = 0, n_proportions = 0, n_larger = 0
        cdef Py_ssize_t n = rows.n
        for i in range(n):
            n_outside += not in_support(family, y[i])
        if family == BINOMIAL:
            for i in range(n):
                n_proportions += y[i] * (1 - y[i]) != 0
                failures[i] = y[i] == 0
            survey.zeros += weighted_sum(failures, rows)
            survey.n_binary += n - n_proportions
            if n_proportions:
                for i in range(n):
                    events[i], failures[i] = y[i] * trials[i], (1 - y[i]) * trials[i]
                    n_fractional += (y[i] > 0) & (y[i] < 1) & is_fractional(events[i])
                    constants[i] = 0
                add_count_fits(events, n, 1, constants)
                add_count_fits(failures, n, 1, constants)
                add_count_fits(trials, n, -1, constants)
                for i in range(n):
                    constants[i] /= trials[i]
                survey.constant += weighted_sum(constants, rows)
        elif family == POISSON or family == NEGATIVE_BINOMIAL:
            for i in range(n):
                n_fractional += is_fractional(y[i])
                n_larger += y[i] > largest
                constants[i] = 0
            for i in range(n if n_larger else 0):
                survey.largest = max(survey.largest, y[i])
            add_count_fits(y, n, 1, constants)
            for i in range(n if family == NEGATIVE_BINOMIAL else 0):
                constants[i] += negative_binomial_fit(
                    y[i], theta, stirling_error(y[i] + theta).value - stirling_error(theta).value)
            survey.constant += weighted_sum(constants, rows)
        elif DEFINITIONS[family].constants != NULL:
            DEFINITIONS[family].constants(y, n, constants)
            survey.constant += weighted_sum(constants, rows)
        survey.n_outside += n_outside
        survey.n_fractional += n_fractional
