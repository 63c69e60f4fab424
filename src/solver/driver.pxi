# The one Newton driver. It knows an objective and a step, and runs without the GIL.
#
# It stops on the size of the next step, in unit-free terms: the change in eta where eta has no
# unit, else the Newton decrement over the mean deviance. The last pass is always at the final
# point with the reported curvature, so that the step's factorisation gives the covariance.

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ceil, fabs, isfinite, sqrt
from libc.string cimport memcpy

from numeric.elementary cimport log
from numeric.products cimport PAD, add_scaled, dot, padded, total

cdef enum Status:
    CONVERGED
    INFEASIBLE  # the objective is not finite at the start
    SINGULAR
    DRIFTING  # the steps shrink too slowly for a maximum to be near
    BLOCKED  # no step along the direction is feasible and better
    EXHAUSTED

STATUSES = ("converged", "infeasible", "singular", "drifting", "blocked", "exhausted")


@cython.final
cdef class Newton:
    """Unless `patient`, it gives up at the first sign that no interior maximum exists."""

    cdef Source source
    cdef Step step
    cdef Sums sums
    cdef Secants secants
    cdef double tolerance
    cdef double good_enough  # a decrement, over the mean deviance, at which a rough fit stops
    cdef double close_enough  # the same, but absolute
    cdef int max_iterations, n_iterations
    cdef bint patient
    cdef Py_ssize_t length
    cdef double* beta
    cdef double* direction
    cdef double* origin  # of the line search, with its gradient
    cdef double* origin_gradient
    cdef Curvature kind  # of the last pass
    cdef double decrement, distance  # of `direction`
    cdef bint indefinite  # the last observed curvature was, so the expected stands in for it
    cdef double outlying[2]  # what `outlier_moves` last saw, for each kind of curvature
    cdef bint has_begun  # the next run's first pass has been made
    cdef bint hit_bound  # in the last line search
    cdef Arena arena

    def __cinit__(self, Source source not None, Step step not None):
        self.source, self.step, self.arena = source, step, Arena()
        self.sums, self.secants = Sums(source.size, source.n_coupled), Secants(source.size)
        self.length = padded(source.size, PAD)
        self.beta = self.arena.doubles(4 * self.length)
        self.direction, self.origin = self.beta + self.length, self.beta + 2 * self.length
        self.origin_gradient = self.beta + 3 * self.length

    cdef inline double objective(self) noexcept nogil:
        return self.sums.totals.deviance + self.sums.totals.remainder + self.sums.totals.penalty

    cdef inline double noise(self) noexcept nogil:
        """The decrement that rounding eta alone would leave."""
        return 16 * DBL_EPSILON * DBL_EPSILON * self.sums.totals.resolution

    cdef inline double mean_deviance(self) noexcept nogil:
        return fabs(self.sums.totals.deviance) / self.source.n_rows

    cdef int evaluate(self, Curvature kind) except -1 nogil:
        """Returns whether beta is feasible."""
        self.has_begun = False
        self.kind = EXPECTED if kind == OBSERVED and self.source.canonical else kind
        self.source.evaluate(self.beta, self.kind, self.sums)
        return isfinite(self.objective() + 0 * total(self.sums.gradient, self.length))

    cdef double reach(self, const double* change) noexcept nogil:
        """About the most that one coefficient's change moves eta."""
        cdef Py_ssize_t m
        cdef double most = 0
        for m in range(self.source.size if self.source.scale != NULL else 0):
            most = max(most, fabs(change[m]) * self.source.scale[m])
        return most

    cdef int find_direction(self) except -1 nogil:
        """Returns whether there is one."""
        if self.kind == OBSERVED:
            self.indefinite = False
        if self.kind != NO_CURVATURE:
            self.secants.count = 0
            while self.step.factor(self.sums):
                if self.kind == EXPECTED:
                    return False
                self.indefinite = True
                self.evaluate(EXPECTED)
        if self.step.owns_penalty:
            self.decrement = self.step.descend(self.beta, self.sums, self.direction)
        else:
            self.secants.solve(self.step, self.sums.gradient, self.direction)
            self.decrement = dot(self.direction, self.sums.gradient, self.length)
        if self.source.scale != NULL:
            self.distance = self.reach(self.direction)
        else:
            self.distance = sqrt(fabs(self.decrement) / self.mean_deviance())
        return isfinite(self.decrement)

    cdef bint has_settled(self, double last_decrement) noexcept nogil:
        # Far out on a flat tail the decrement vanishes although the steps do not.
        if self.reach(self.direction) > max(1e-4, self.tolerance):
            return False
        if self.decrement <= self.noise():
            return True
        if self.distance <= self.tolerance:
            return self.decrement <= 0.01 * self.tolerance * fabs(self.sums.totals.deviance)
        # Columns that nearly cancel amplify the noise, and then the steps just stop shrinking.
        return (self.decrement > 0.25 * last_decrement
                and (self.kind != NO_CURVATURE or self.source.quadratic)
                and self.decrement <= max(1e8 * self.noise(), 1e-14 * self.mean_deviance()))

    cdef bint outlier_moves(self) noexcept nogil:
        """A value far beyond its column's scale makes a step look small, though that row's eta
        moves. The column then has more curvature than its scale allows, which must come to rest.
        """
        cdef Py_ssize_t m
        cdef double excess, now = 0, before = self.outlying[self.kind == OBSERVED]
        if self.source.scale == NULL or self.kind == NO_CURVATURE:
            return False
        for m in range(self.source.size):
            excess = self.sums.diagonal[m] / self.source.scale[m] ** 2 / self.sums.totals.resolution
            if 2 < excess < INFINITY:
                now += log(excess)
        self.outlying[self.kind == OBSERVED] = now
        return now > 0 and fabs(now - before) > 1e-5

    cdef double search(self, Curvature kind) except -1 nogil:
        """Move along the direction. Returns the share of it taken, or 0 with beta unchanged."""
        cdef double before = self.objective(), noise = self.noise(), share = 1, cut = 0.5
        cdef double size = max(fabs(before), fabs(self.sums.totals.deviance))
        cdef double slack = 1e-11 * size + 1e4 * sqrt(size * noise) + 1e8 * noise
        cdef double reach = self.reach(self.direction), limit = max(8, self.reach(self.beta) / 2)
        cdef Totals totals = self.sums.totals
        cdef bint feasible
        cdef int attempt
        memcpy(self.origin, self.beta, self.length * sizeof(double))
        memcpy(self.origin_gradient, self.sums.gradient, self.length * sizeof(double))
        self.hit_bound = False
        for attempt in range(40):
            add_scaled(self.beta, share, self.direction, self.length)
            feasible = self.evaluate(kind)
            if feasible and self.objective() <= before - 0.1 * share * self.decrement + slack:
                return self.extend(kind) if self.indefinite and share == 1 else share
            self.hit_bound |= not feasible
            memcpy(self.beta, self.origin, self.length * sizeof(double))
            share *= cut
            if share * reach > limit:
                share = limit / reach
            if attempt >= 3:
                cut = max(0.5 * cut, 0.01)
        self.sums.totals = totals
        return 0

    cdef double extend(self, Curvature kind) except -1 nogil:
        """Double a step for as long as that pays: scoring only creeps away from a saddle."""
        cdef double best, share = 1
        while share < 1e6 and share * self.reach(self.direction) < 2 and (
                dot(self.direction, self.sums.gradient, self.length) > 0.5 * self.decrement):
            best = self.objective()
            add_scaled(self.beta, share, self.direction, self.length)
            if not (self.evaluate(kind) and self.objective() < best):
                add_scaled(self.beta, -share, self.direction, self.length)
                self.evaluate(kind)
                break
            share *= 2
        return share

    cdef int nudge(self) except -1 nogil:
        """Move a little in no special direction: symmetric data leads straight to a saddle."""
        cdef Py_ssize_t m
        cdef double share
        for m in range(self.source.size):
            self.sums.gradient[m] = sqrt(self.sums.diagonal[m] / (m + 2))
        self.secants.solve(self.step, self.sums.gradient, self.direction)
        share = 0.01 * sqrt(self.mean_deviance()
                            / dot(self.direction, self.sums.gradient, self.length))
        share /= max(1, 100 * share * self.reach(self.direction))
        add_scaled(self.beta, share, self.direction, self.length)
        if not self.evaluate(OBSERVED):
            add_scaled(self.beta, -share, self.direction, self.length)
            self.evaluate(OBSERVED)
        return 0

    cdef inline bint may_reuse(self, double least_cost) noexcept nogil:
        """Steps with an old curvature are cheap but many, and each counts as an iteration."""
        return (self.source.curvature_cost > least_cost and self.max_iterations >= 20
                and not (self.good_enough or self.patient))

    cdef int begin(self, bint has_factor) except -1 nogil:
        """The first pass of a run. Returns whether beta is feasible.

        With `has_factor`, the step holds a curvature from nearby.
        """
        self.has_begun = self.evaluate(
            NO_CURVATURE if has_factor and self.may_reuse(2.5) and not self.source.quadratic
            else OBSERVED)
        return self.has_begun

    cdef int run(self, bint has_factor) except -1 nogil:
        """Minimise from `beta`."""
        cdef bint reuse = self.may_reuse(1.3 if self.source.n_rows > 10000 else 2.5)
        cdef double share = 1, last_decrement = INFINITY, last_distance = INFINITY, shrink, first
        cdef int n_slow = 0, n_blocked = 0
        cdef bint exact, was_exact = False, was_nudged = False
        cdef Curvature kind
        self.indefinite = False
        if not (self.has_begun or self.begin(has_factor)):
            return INFEASIBLE
        self.has_begun = False
        first = self.mean_deviance()
        while True:
            if not self.find_direction():
                return SINGULAR
            if self.decrement < self.good_enough * self.mean_deviance() + self.close_enough:
                add_scaled(self.beta, 1, self.direction, self.length)
                return CONVERGED
            if self.has_settled(last_decrement) and not self.outlier_moves():
                if not self.indefinite or was_nudged:
                    return self.finish()
                self.nudge()
                was_nudged, last_decrement = True, INFINITY
                continue
            if self.n_iterations >= self.max_iterations:
                return EXHAUSTED
            self.n_iterations += 1

            exact = self.kind != NO_CURVATURE
            shrink = self.decrement / last_decrement
            n_slow = n_slow + 1 if exact and was_exact and 0.1 < shrink < 1 else 0
            if n_slow >= 2 and self.decrement < 1e-3 * first and not self.patient:
                return DRIFTING
            reuse &= exact or shrink < 0.5 or share < 1
            reuse &= self.n_iterations < min(30, 0.3 * self.max_iterations)
            kind = self.next_curvature(reuse and share == 1, exact and was_exact, last_distance)
            last_decrement, last_distance, was_exact = self.decrement, self.distance, exact

            share = self.search(kind)
            n_blocked = n_blocked + 1 if self.hit_bound and share < 1 else 0
            if share == 0 and not exact and not self.source.quadratic:
                reuse = False
                self.evaluate(OBSERVED)
            elif share == 0 or n_blocked >= 8 and not self.patient:
                return BLOCKED
            elif kind == NO_CURVATURE and not self.source.quadratic:
                self.secants.remember(self.origin, self.beta, self.origin_gradient,
                                      self.sums.gradient)

    cdef Curvature next_curvature(self, bint reuse, bint squaring,
                                  double last_distance) noexcept nogil:
        """Ask for the reported curvature as soon as the next pass is likely to be the last.

        A step shrinks the next by about the share by which its curvature is off.
        """
        cdef double rate = self.distance / last_distance if last_distance < INFINITY else 1
        if self.source.quadratic:
            return NO_CURVATURE
        if self.patient:  # in a model that fits very badly, a scoring step can undo Newton's
            return OBSERVED
        if self.kind != NO_CURVATURE:
            rate = rate * rate if squaring else self.curvature_change()
        if self.distance * rate < 0.5 * self.tolerance:
            if self.kind != EXPECTED or self.source.canonical:
                return self.source.reported
        return NO_CURVATURE if reuse and self.reuse_pays(rate) else OBSERVED

    cdef inline double curvature_change(self) noexcept nogil:
        """About the share by which the step changes the curvature."""
        if self.source.scale != NULL:
            return self.distance / 3
        return 2 * sqrt(self.decrement / fabs(self.sums.totals.deviance))

    cdef bint reuse_pays(self, double rate) noexcept nogil:
        """Whether more passes without curvature cost less than one more with it."""
        cdef double ahead = self.distance * rate, fresh_rate = self.curvature_change() * rate
        cdef double cost = self.source.curvature_cost
        if self.kind == NO_CURVATURE and rate == 1:  # nothing is known of the rate yet
            return True
        return self.passes_left(ahead, rate if self.kind == NO_CURVATURE else 2 * rate) < (
            cost + min(self.passes_left(ahead * fresh_rate, 2 * fresh_rate), cost))

    cdef inline double passes_left(self, double distance, double rate) noexcept nogil:
        return max(0, ceil(log(0.5 * self.tolerance / distance) / log(min(rate, 0.8))))

    cdef int finish(self) except -1 nogil:
        """Take the last, tiny step, and leave the step holding the reported curvature."""
        if self.kind == self.source.reported or self.source.quadratic:
            add_scaled(self.beta, 1, self.direction, self.length)
            self.sums.totals.deviance -= self.decrement
            return CONVERGED
        if self.kind == NO_CURVATURE:  # only an exact curvature can confirm the maximum
            add_scaled(self.beta, 1, self.direction, self.length)
            self.has_begun = self.evaluate(self.source.reported)
            return self.run(False)
        if not self.search(self.source.reported):
            return BLOCKED
        return SINGULAR if self.step.factor(self.sums) else CONVERGED
