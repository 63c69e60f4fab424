# A pool of plain threads that lives for one fit. OpenMP and long-lived pools hang in a forked
# child; these threads are gone when the fit returns.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
    PyThread_type_lock,
)
from cpython.time cimport time as wall_clock
from libc.math cimport fabs

cdef double SIGNAL_SECONDS = 0.05  # taking the GIL can cost 5 ms, so look for Ctrl-C rarely
cdef double SPIN_SECONDS = 2e-4  # the gap between two passes, and about what waking a thread costs

cdef enum:
    MOST_CHUNKS = 64
    CHUNK_CYCLES = 250000  # less work than this is not worth another thread


cdef Py_ssize_t count_chunks(double cycles, double cycles_per_chunk) noexcept nogil:
    """A power of two set by the problem alone, so that results do not depend on the threads."""
    cdef Py_ssize_t n_chunks = 1
    while n_chunks < MOST_CHUNKS and cycles >= 2 * n_chunks * max(CHUNK_CYCLES, cycles_per_chunk):
        n_chunks *= 2
    return n_chunks


cdef class Task:
    """Work in numbered chunks. Worker 0 is the calling thread, and only it may raise."""

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        raise NotImplementedError


cdef struct Helper:
    void* pool
    int worker
    PyThread_type_lock go
    PyThread_type_lock done


cdef void wait_for(PyThread_type_lock lock) noexcept nogil:
    cdef double began = wall_clock()
    while not PyThread_acquire_lock(lock, NOWAIT_LOCK):
        if fabs(wall_clock() - began) > SPIN_SECONDS:
            PyThread_acquire_lock(lock, WAIT_LOCK)
            return


cdef PyThread_type_lock held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock


cdef void help_pool(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef bint closing = False
    while not closing:
        wait_for(helper.go)
        closing = (<Pool>helper.pool).task == NULL
        if not closing:
            (<Pool>helper.pool).take_chunks(helper.worker)
        PyThread_release_lock(helper.done)


@cython.final
cdef class Pool:
    """Up to `n_threads` workers, started when first needed and ended by `close`."""

    cdef readonly int n_threads
    cdef int n_helpers
    cdef Helper* helpers
    cdef PyThread_type_lock counter_lock
    cdef void* task
    cdef Py_ssize_t n_chunks, next_chunk
    cdef bint cancelled
    cdef bint busy  # a signal handler or a user's function may start work in mid-task
    cdef double last_look
    cdef Arena arena

    def __cinit__(self, int n_threads=1):
        self.n_threads = max(1, min(n_threads, 256))
        self.last_look = wall_clock()

    def close(self):
        cdef int k
        if self.helpers == NULL:
            return
        self.task = NULL
        with nogil:
            for k in range(self.n_helpers):
                PyThread_release_lock(self.helpers[k].go)
            for k in range(self.n_helpers):
                wait_for(self.helpers[k].done)
        for k in range(self.n_helpers):
            PyThread_free_lock(self.helpers[k].go)
            PyThread_free_lock(self.helpers[k].done)
        PyThread_free_lock(self.counter_lock)
        self.n_helpers, self.helpers, self.n_threads = 0, NULL, 1

    cdef int start_helpers(self, int wanted) except -1:
        cdef Helper* helper
        if self.helpers == NULL:
            self.arena = Arena()
            self.counter_lock = held_lock()
            PyThread_release_lock(self.counter_lock)
            self.helpers = <Helper*>self.arena.allocate(self.n_threads * sizeof(Helper))
        while self.n_helpers < wanted:
            helper = &self.helpers[self.n_helpers]
            helper[0] = Helper(<void*>self, self.n_helpers + 1, held_lock(), held_lock())
            if PyThread_start_new_thread(help_pool, helper) == -1:
                raise RuntimeError("cannot start a thread; pass a smaller n_threads")
            self.n_helpers += 1
        return 0

    cdef int should_stop(self, int worker) except -1 nogil:
        """Raise on the calling thread after Ctrl-C, and tell the others to give up."""
        if worker == 0 and fabs(wall_clock() - self.last_look) > SIGNAL_SECONDS:
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException:
                    self.cancelled = self.busy
                    raise
            self.last_look = wall_clock()
        return self.cancelled

    cdef int take_chunks(self, int worker) except -1 nogil:
        cdef Py_ssize_t chunk
        while not self.should_stop(worker):
            wait_for(self.counter_lock)
            chunk = self.next_chunk
            self.next_chunk += 1
            PyThread_release_lock(self.counter_lock)
            if chunk >= self.n_chunks:
                break
            (<Task>self.task).run_chunk(chunk, worker)
        return 0

    cdef int run(self, Task task, Py_ssize_t n_chunks) except -1 nogil:
        cdef int k, wanted = <int>min(self.n_threads, n_chunks) - 1
        cdef Py_ssize_t chunk
        if wanted <= 0 or self.busy:
            for chunk in range(n_chunks):
                task.run_chunk(chunk, 0)
            return 0
        if self.n_helpers < wanted:
            with gil:
                self.start_helpers(wanted)
        self.task, self.n_chunks, self.next_chunk = <void*>task, n_chunks, 0
        self.busy = True
        for k in range(wanted):
            PyThread_release_lock(self.helpers[k].go)
        try:
            self.take_chunks(0)
        finally:
            for k in range(wanted):  # on a crowded machine, a helper may not even have woken
                if not PyThread_acquire_lock(self.helpers[k].go, NOWAIT_LOCK):
                    wait_for(self.helpers[k].done)
            self.busy = self.cancelled = False
        return 0
