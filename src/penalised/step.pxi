# The proximal Newton step: it minimises a quadratic model plus an elastic-net penalty.
#
# Sweeps of coordinate descent find which coefficients are not zero. Between sweeps, conjugate
# gradients solve for those, since coordinate descent alone crawls among correlated columns.
# Where they crawl too, a Cholesky factor of those columns becomes their preconditioner.

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite

from numeric.products cimport PAD, add_scaled, dot, padded

cdef enum:
    MOST_ROUNDS = 200  # of one step; the driver goes on from wherever that leaves it

cdef double ROUGH = 1e-4  # a forcing from which a step may cut corners


@cython.final
cdef class ElasticNet(Step):
    """The penalty on half the deviance is alpha * sum(lasso |b| + ridge b^2 / 2).

    A coefficient whose `lasso` is negative is held where it is.
    """

    cdef Hessian hessian
    cdef Pool pool
    cdef Py_ssize_t size, length
    cdef double alpha
    cdef double* lasso
    cdef double* ridge
    cdef double* anchor  # the last point at which the sums were found, with their gradient
    cdef double* anchor_gradient
    cdef double anchor_deviance
    cdef double* target  # the model's minimum so far, with the model's gradient
    cdef double* slope
    cdef double* inverse  # of the diagonal, and 0 off the face that conjugate gradients search
    cdef double* residual
    cdef double* search
    cdef double* image
    cdef double* surprise  # by how much the model missed the gradient at the last foreseen point
    cdef bint is_foreseen  # the next pass is at such a point
    cdef double forcing  # a step is done when its squared residual has shrunk by this factor
    cdef double enough  # or is this small
    cdef double first_gain  # of this step's first sweep
    cdef bint wants_curvature, is_fresh, learns
    cdef int n_steps
    cdef Py_ssize_t n_products  # with H, in this step
    cdef Sums face
    cdef Cholesky cholesky
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled, Pool pool not None):
        cdef Py_ssize_t n = padded(size, PAD)
        self.size, self.length, self.pool, self.arena = size, n, pool, Arena()
        self.hessian = Hessian(size, n_coupled)
        self.owns_penalty = self.wants_curvature = True
        self.lasso = self.arena.doubles(11 * n)
        self.ridge, self.anchor = self.lasso + n, self.lasso + 2 * n
        self.anchor_gradient, self.target = self.lasso + 3 * n, self.lasso + 4 * n
        self.slope, self.inverse = self.lasso + 5 * n, self.lasso + 6 * n
        self.residual, self.search = self.lasso + 7 * n, self.lasso + 8 * n
        self.image, self.surprise = self.lasso + 9 * n, self.lasso + 10 * n

    cdef double penalty(self, const double* beta) noexcept nogil:
        """On the scale of the deviance."""
        cdef Py_ssize_t m
        cdef double result = 0
        for m in range(self.size):
            result += 2 * max(self.lasso[m], 0) * fabs(beta[m]) + self.ridge[m] * beta[m] * beta[m]
        return self.alpha * result

    cdef double model(self, const double* beta, double* gradient) noexcept nogil:
        """The deviance that the model expects at beta, and its gradient."""
        cdef Py_ssize_t m
        for m in range(self.length):
            self.search[m] = beta[m] - self.anchor[m]
        self.hessian.multiply(self.search, self.image)
        for m in range(self.length):
            gradient[m] = self.anchor_gradient[m] - self.image[m]
        return (self.anchor_deviance - dot(self.search, self.anchor_gradient, self.length)
                - dot(self.search, gradient, self.length))

    cdef int factor(self, Sums sums) except -1 nogil:
        self.is_fresh, self.wants_curvature = self.wants_curvature, False
        if self.is_fresh:
            self.hessian.read(sums)
        return 0

    cdef double descend(self, const double* beta, Sums sums, double* direction) except? -1 nogil:
        cdef Py_ssize_t m
        cdef double change, decrement = 0
        for m in range(self.length if self.is_foreseen else 0):
            self.surprise[m] += sums.gradient[m] - self.slope[m]
        self.is_foreseen = False
        if self.learns and not self.is_fresh:
            for m in range(self.length):
                self.search[m] = beta[m] - self.anchor[m]
                self.residual[m] = self.anchor_gradient[m] - sums.gradient[m]
            self.hessian.learn(self.search, self.residual)
        for m in range(self.length):
            self.anchor[m] = self.target[m] = beta[m]
            self.anchor_gradient[m] = self.slope[m] = sums.gradient[m]
        self.anchor_deviance = sums.totals.deviance
        self.n_steps += 1
        if not self.minimise():
            return NAN
        for m in range(self.size):
            change = direction[m] = self.target[m] - beta[m]
            decrement += change * sums.gradient[m] - self.alpha * (
                self.lasso[m] * (fabs(self.target[m]) - fabs(beta[m]))
                + self.ridge[m] * change * (beta[m] + 0.5 * change))
        # These bounds hold anyway unless H is indefinite, when a step must not pass for the last.
        return max(fabs(decrement), 0.5 * self.first_gain) if isfinite(decrement) else NAN

    cdef int foresee(self, const double* earlier) except -1 nogil:
        """Minimise at a new alpha, given the fit before the last. Returns whether that worked.

        A path is smooth: it goes on much as it came, and the model errs much as it did.
        """
        cdef Py_ssize_t m
        cdef double share = 0, curvature = 0, pull = 0
        cdef double* move = self.search
        for m in range(self.size):
            move[m] = self.target[m] - earlier[m] if self.target[m] != 0 else 0
            curvature += self.alpha * self.ridge[m] * move[m] * move[m]
            pull += move[m] * (self.slope[m] - self.alpha * (
                self.ridge[m] * self.target[m] + copysign(self.lasso[m], self.target[m])))
        self.hessian.multiply(move, self.image)
        curvature += dot(move, self.image, self.length)
        if 0 < pull < 20 * curvature:
            share = pull / curvature
            add_scaled(self.target, share, move, self.length)
            add_scaled(self.slope, -share, self.image, self.length)
        for m in range(self.size):
            self.surprise[m] *= share * share if share < 2 else 0
            self.slope[m] += self.surprise[m]
        self.is_foreseen = self.minimise()
        return self.is_foreseen

    cdef int minimise(self) except -1 nogil:
        """Returns False if the model turns out to have no minimum."""
        cdef double gain = self.sweep(False)
        cdef double goal = max(self.forcing * gain, self.enough)
        cdef int _round
        self.n_products, self.first_gain = 0, gain
        for _round in range(MOST_ROUNDS):
            if not goal < gain < INFINITY:
                break
            self.pool.should_stop(0)
            if not self.solve_face(0.5 * goal):
                return False
            gain = self.sweep(self.forcing >= ROUGH and self.n_products < self.size // 4)
        return isfinite(gain)

    cdef double sweep(self, bint only_signs) noexcept nogil:
        """Minimise along each coordinate in turn. Returns the squared size of the moves.

        With `only_signs`, a move that keeps the sign is counted but left to conjugate gradients.
        """
        cdef Py_ssize_t m
        cdef double pull, excess, curvature, value, change, gain = 0
        for m in range(self.size):
            curvature = self.hessian.diagonal[m] + self.alpha * self.ridge[m]
            if self.lasso[m] < 0:
                continue
            pull = self.slope[m] + self.hessian.diagonal[m] * self.target[m]
            # The margin keeps rounding from letting in a column that only ties with the penalty.
            excess = fabs(pull) - self.alpha * self.lasso[m]
            if curvature <= 0 and (excess > 0 or self.target[m] != 0):
                return INFINITY
            value = copysign(excess / curvature, pull) if excess > 1e-10 * fabs(pull) else 0
            change = value - self.target[m]
            if change != 0:
                gain += curvature * change * change
            if change != 0 and not (only_signs and value * self.target[m] > 0):
                self.target[m] = value
                self.hessian.add_column(self.slope, -change, m)
        return gain

    cdef int solve_face(self, double goal) except -1 nogil:
        """Conjugate gradients with the signs held. A coefficient that reaches zero stays there.

        Returns False at a direction without curvature.
        """
        cdef Py_ssize_t m, blocking, iteration
        cdef double curvature, share, square, last_square = INFINITY
        cdef double* target = self.target
        cdef double* search = self.search
        cdef bint is_factored = False
        for m in range(self.size):
            curvature = self.hessian.diagonal[m] + self.alpha * self.ridge[m]
            self.inverse[m] = (1 / curvature if curvature > 0 and self.lasso[m] >= 0
                               and (target[m] != 0 or self.lasso[m] == 0) else 0)
            search[m] = 0
        for iteration in range(2 * self.size + 30):
            if iteration % 16 == 15:
                self.pool.should_stop(0)
            if self.n_products > self.size // 2 + 10 and not (is_factored
                                                              or self.hessian.is_sparse):
                self.factor_face()
                is_factored, last_square = True, INFINITY
            for m in range(self.size):
                self.residual[m] = self.slope[m] - self.alpha * (
                    self.ridge[m] * target[m] + copysign(self.lasso[m], target[m]))
                self.image[m] = self.residual[m] * (1 if is_factored else self.inverse[m])
            if is_factored:
                self.cholesky.solve(self.image)
            square = dot(self.residual, self.image, self.length)
            if not square > goal or is_factored and square > 0.5 * last_square:
                break
            share, last_square, curvature = square / last_square, square, 0
            for m in range(self.size):
                search[m] = self.image[m] + share * search[m]
                curvature += self.alpha * self.ridge[m] * search[m] * search[m]
            if self.forcing < ROUGH or not self.hessian.multiply_roughly(search, self.image):
                self.hessian.multiply(search, self.image)
            self.n_products += 1
            curvature += dot(search, self.image, self.length)
            if not curvature > 0:
                return False
            share, blocking = dot(search, self.residual, self.length) / curvature, -1
            for m in range(self.size):
                if (self.alpha * self.lasso[m] > 0
                        and target[m] * (target[m] + share * search[m]) < 0):
                    share, blocking = -target[m] / search[m], m
            add_scaled(target, share, search, self.length)
            add_scaled(self.slope, -share, self.image, self.length)
            if blocking >= 0:
                target[blocking] = self.inverse[blocking] = 0
                is_factored, last_square = False, INFINITY
        return True

    cdef int factor_face(self) except -1 nogil:
        """Off the face the matrix is zero, so the factor leaves those coefficients out."""
        cdef Py_ssize_t i, j, q = self.hessian.q
        cdef const double* row
        if self.face is None:
            with gil:
                self.face = Sums(self.size, q)
                self.cholesky = Cholesky(self.size, q, DAMPING, True, self.pool)
        for i in range(self.size):
            row = self.hessian.row(i)
            for j in range(min(i, q)):
                self.face.matrix[i * self.face.stride + j] = (
                    row[j] if self.inverse[i] != 0 and self.inverse[j] != 0 else 0)
            self.face.diagonal[i] = 1 / self.inverse[i] if self.inverse[i] != 0 else 0
            if i < q:
                self.face.matrix[i * (self.face.stride + 1)] = self.face.diagonal[i]
        self.cholesky.factor(self.face)
        return 0
