# Penalised fits of one set of columns, each by a run of the driver that starts from the last.

cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

cdef enum:
    MOST_TURNS = 60
    FEW_ROWS = 5000  # up to here a cheap curvature is not worth saving

cdef double CHEAP_CURVATURE = 2  # in passes; up to here nearly every pass finds it
cdef double LAST_MOVE = 0.01  # the most that the last step may change an eta without a unit


@cython.final
cdef class PenalisedSource(Source):
    """Adds the step's penalty to the objective, and finds a curvature only where it pays.

    That is once the passes that a fresh one might have saved have cost as much as it does.
    """

    cdef RowSource rows
    cdef ElasticNet step
    cdef double wasted  # passes since the last curvature
    cdef double deviance  # at that point
    cdef double drift  # the share by which the deviance may move from there
    cdef bint careful
    cdef bint is_near  # the fit starts so close that two passes need no new curvature
    cdef Curvature kind

    def __cinit__(self, RowSource rows, ElasticNet step):
        self.rows, self.step = rows, step
        self.size, self.n_coupled, self.n_rows = rows.size, rows.n_coupled, rows.n_rows
        # The driver always asks for the one kind of curvature, and `kind` says which it gets.
        self.scale, self.canonical, self.reported = rows.scale, True, EXPECTED
        rows.has_checksum = True

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        cdef double cost = self.rows.curvature_cost
        if self.rows.quadratic and not (self.step.wants_curvature or self.careful):
            sums.totals.deviance, sums.totals.penalty = self.step.model(beta, sums.gradient), 0
        else:
            self.wasted += 1 if self.step.n_steps >= 3 else 0.1
            self.step.wants_curvature |= (
                self.careful or self.wasted > cost
                or cost <= CHEAP_CURVATURE and not (self.is_near and self.step.n_steps < 2)
                or fabs(self.step.anchor_deviance - self.deviance) > self.drift * self.deviance)
            kind = self.kind if self.step.wants_curvature else NO_CURVATURE
            self.rows.evaluate(beta, kind, sums)
            if self.step.wants_curvature:
                self.wasted, self.deviance = 0, sums.totals.deviance
        sums.totals.penalty += self.step.penalty(beta)
        return 0


@cython.final
cdef class PenalisedFit:
    """Vectors are in the caller's order of parameters.

    `is_concave` says that the observed curvature is never indefinite.
    """

    cdef Parameters parameters
    cdef ElasticNet step
    cdef PenalisedSource source
    cdef Newton newton
    cdef public bint is_rough  # a fit need not show that its minimum is finite
    cdef bint is_concave
    cdef bint is_solved  # the step's model is that of the point in `newton.beta`
    cdef double* before  # the last fit
    cdef double* earlier  # and the one before that
    cdef Arena arena
    cdef readonly double deviance

    def __cinit__(self, Parameters parameters not None, Response response not None,
                  const double[:] lasso, const double[:] ridge, bint is_concave):
        cdef Py_ssize_t m
        cdef RowSource rows = RowSource(parameters, response)
        if not lasso.shape[0] == ridge.shape[0] == parameters.size:
            raise ValueError(f"expected {parameters.size} penalties")
        self.parameters, self.arena = parameters, Arena()
        self.step = ElasticNet(parameters.size, parameters.n_coupled, response.pool)
        for m in range(parameters.size):
            self.step.lasso[parameters.position[m]] = lasso[m]
            self.step.ridge[parameters.position[m]] = ridge[m]
        self.step.learns = not rows.quadratic
        self.source = PenalisedSource(rows, self.step)
        self.is_concave = is_concave or rows.canonical
        self.newton = Newton(self.source, self.step)
        self.newton.patient, self.newton.max_iterations = True, 100 if self.is_concave else 25
        self.before = self.arena.doubles(2 * self.step.length)
        self.earlier = self.before + self.step.length

    def start_from(self, beta):
        self.parameters.read(beta, self.newton.beta)
        self.is_solved, self.step.wants_curvature = False, True

    def run(self, double alpha, double decrement, bint careful=False):
        """Fit until the decrement is under the given one, and take that last step too.

        Returns whether that converged. If not, the coefficients stay as they were.
        """
        cdef size_t n_bytes = self.step.length * sizeof(double)
        cdef bint is_near = self.is_solved and 0.7 * alpha < self.step.alpha < alpha / 0.7
        self.step.alpha = alpha
        self.before, self.earlier = self.earlier, self.before
        with nogil:
            memcpy(self.before, self.newton.beta, n_bytes)
            self.is_solved = not careful and self.attempt(decrement, self.is_concave, False,
                                                          is_near)
            if not self.is_solved:
                memcpy(self.newton.beta, self.before, n_bytes)
                self.is_solved = self.persist(decrement)
            # Far out on a flat tail the decrement vanishes although the steps do not.
            if self.is_solved and not self.is_rough and self.last_move() > LAST_MOVE:
                self.is_solved = self.persist(1e-6 * decrement) and self.last_move() <= LAST_MOVE
            if self.is_solved:
                self.deviance = self.step.model(self.newton.beta, self.step.slope)
                memcpy(self.step.target, self.newton.beta, n_bytes)
            else:
                memcpy(self.newton.beta, self.before, n_bytes)
        return self.is_solved

    cdef double last_move(self) noexcept nogil:
        return self.newton.reach(self.newton.direction)

    cdef int persist(self, double decrement) except -1 nogil:
        """Newton's steps fail where the curvature is indefinite, and scoring can be very slow."""
        cdef int turn
        for turn in range(2 if self.is_concave else MOST_TURNS):
            if self.attempt(decrement, turn % 2 == 0, True, False):
                return True
        return False

    cdef int attempt(self, double decrement, bint observed, bint careful,
                     bint foresee) except -1 nogil:
        self.source.kind = OBSERVED if observed else EXPECTED
        if not observed:  # then the last step gains little
            decrement *= 1e-3
        # A rough step will do where solving it costs more than another pass.
        cdef double sweep = <double>self.source.size * self.source.n_coupled
        cdef bint cheap = sweep < max(1e4, 0.02 * self.source.rows.row_cost(False)
                                      * self.source.n_rows)
        self.step.forcing = 1e-14 if cheap or careful else 3e-3
        self.step.enough = (1e-12 if cheap or careful else 3e-3) * decrement
        self.step.n_steps = self.newton.n_iterations = 0
        self.source.careful, self.newton.close_enough = careful, decrement
        self.source.is_near = foresee and self.source.n_rows > FEW_ROWS
        self.source.drift = 0.8 if self.is_rough else 0.4
        # The model of the last fit gives the first step without a pass.
        self.step.is_foreseen = False
        if foresee and self.step.foresee(self.earlier):
            memcpy(self.newton.beta, self.step.target, self.step.length * sizeof(double))
        return self.newton.run(False) == CONVERGED

    @property
    def coefficients(self):
        return self.parameters.written(self.newton.beta)

    @property
    def is_near_bound(self):
        return self.newton.sums.totals.n_near_bound > 0

    @property
    def n_steps(self):
        return self.step.n_steps


def is_canonical(Likelihood likelihood not None):
    return likelihood.canonical


def count_coupled(Parameters parameters not None):
    """The parameters outside the diagonal block of the curvature."""
    return parameters.n_coupled
