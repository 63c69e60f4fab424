# Text to factor codes. On a large frame this is most of the work outside the fit, and the general
# encoders of pandas, polars and Arrow take ten times as long on short labels.

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int8_t, int16_t, int32_t, uint64_t
from libc.string cimport memcpy

from numeric.lanes cimport prefetch

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    SEGMENT_ROWS = 32768
    RECENT = 4096  # objects whose numbers are remembered by their address

cdef struct Segment:
    const ArrowArray* array
    Py_ssize_t first  # item in the array's buffers
    Py_ssize_t n
    Py_ssize_t row  # in the column
    int worker  # whose table its numbers refer to


cdef inline Py_ssize_t look_up(Labels table, TextBuffers buffers, TextFormat format, int n_words,
                               Py_ssize_t item, Py_ssize_t end, int32_t* numbers) noexcept nogil:
    """Returns the first item that takes more than a quick look. A null may get a number."""
    cdef Text text
    while item < end:
        if format == VIEWS and is_null(buffers.validity, item):  # its view may point anywhere
            break
        text = text_at(&buffers, format, item)
        if format == VIEWS and text.room < 8 * n_words or not find_quickly(
                &table, text.start, text.length, n_words, numbers + item):
            break
        item += 1
    return item


cdef inline Py_ssize_t look_up_words(const Labels* table, const TextBuffers* buffers,
                                     TextFormat format, Py_ssize_t item, Py_ssize_t end,
                                     int32_t* numbers) noexcept nogil:
    if table.longest <= 8:
        return look_up(table[0], buffers[0], format, 1, item, end, numbers)
    if table.longest <= 16:
        return look_up(table[0], buffers[0], format, 2, item, end, numbers)
    return look_up(table[0], buffers[0], format, WORDS, item, end, numbers)


cdef Py_ssize_t look_up_known(const Labels* table, const TextBuffers* buffers, TextFormat format,
                              Py_ssize_t item, Py_ssize_t end, int32_t* numbers) noexcept nogil:
    """Each format and length gets a loop of its own, in which every instruction counts."""
    if table.count == 0 or table.longest > 8 * WORDS:
        return item
    if format == LONG_OFFSETS:
        return look_up_words(table, buffers, LONG_OFFSETS, item, end, numbers)
    if format == SHORT_OFFSETS:
        return look_up_words(table, buffers, SHORT_OFFSETS, item, end, numbers)
    return look_up_words(table, buffers, VIEWS, item, end, numbers)


cdef void encode_segment(Labels* table, const Segment* segment, TextFormat format,
                         int32_t* numbers) noexcept nogil:
    cdef TextBuffers buffers = text_buffers(segment.array, format)
    cdef Py_ssize_t item = segment.first, end = item + segment.n, roomy_end = end
    cdef Text text
    numbers += segment.row - item
    while (format != VIEWS and roomy_end > item
           and text_at(&buffers, format, roomy_end - 1).room < 8 * WORDS):
        roomy_end -= 1
    while item < end:
        if not is_null(buffers.validity, item):
            text = text_at(&buffers, format, item)
            numbers[item] = number_of(table, text.start, text.length, text.room)
        item = look_up_known(table, &buffers, format, item + 1, roomy_end, numbers)
    for item in range(segment.first, end if buffers.validity != NULL else 0):
        numbers[item] = 0 if is_null(buffers.validity, item) else numbers[item]


cdef inline void translate(const int32_t* numbers, Py_ssize_t n, const int32_t* positions,
                           signed_integer* codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = positions[numbers[i]]


@cython.final
@cython.no_gc_clear  # `__dealloc__` needs the arena
cdef class Encoder(Task):
    """Finds the distinct `labels` of Arrow text or of a contiguous array of objects.

    Objects other than ASCII strings are told apart by identity, so labels may still be equal.
    """

    cdef readonly list labels
    cdef TextFormat format
    cdef list chunks
    cdef Segment* segments
    cdef Py_ssize_t n_segments, n_rows
    cdef cnp.ndarray numbered
    cdef int32_t* numbers  # of each row's label in its worker's table, or 0 for a null
    cdef Labels* tables
    cdef int n_tables
    cdef int32_t** positions  # the code of each table's numbers
    cdef char* codes  # NULL until the second stage
    cdef int code_size
    cdef Pool pool
    cdef Arena arena

    def __cinit__(self, column, Pool pool not None):
        self.pool, self.arena, self.n_rows = pool, Arena(), len(column)
        self.tables = <Labels*>self.arena.allocate(pool.n_threads * sizeof(Labels))
        self.positions = <int32_t**>self.arena.allocate(pool.n_threads * sizeof(int32_t*))
        self.n_tables = pool.n_threads
        self.numbered = new_vector(self.n_rows, cnp.NPY_INT32)
        self.numbers = <int32_t*>cnp.PyArray_DATA(self.numbered)
        if cnp.PyArray_Check(column):
            self.number_objects(column)
        else:
            self.number_text(column)

    def __dealloc__(self):
        cdef int k
        for k in range(self.n_tables):
            discard(&self.tables[k])

    cdef int cut_segments(self, const ArrowArray* array, Py_ssize_t first, Py_ssize_t n,
                          Py_ssize_t row) except -1:
        cdef Py_ssize_t done
        if row + n > self.n_rows:
            raise ValueError("the column is longer than it says")
        for done from 0 <= done < n by SEGMENT_ROWS:
            self.segments[self.n_segments] = Segment(array, first + done,
                                                     min(SEGMENT_ROWS, n - done), row + done, 0)
            self.n_segments += 1
        return 0

    cdef int number_text(self, column) except -1:
        cdef ArrowChunk chunk
        cdef Label* label
        cdef Py_ssize_t number, row = 0
        cdef int k
        self.format, self.chunks = read_text_stream(column)
        self.segments = <Segment*>self.arena.allocate(
            (len(self.chunks) + self.n_rows // SEGMENT_ROWS) * sizeof(Segment))
        for chunk in self.chunks:
            self.cut_segments(&chunk.array, chunk.array.offset, chunk.array.length, row)
            row += chunk.array.length
        if row != self.n_rows:
            raise ValueError("the column is shorter than it says")
        self.run()
        for k in range(1, self.n_tables):
            for number in range(1, self.tables[k].count + 1):
                self.merged(k, number)
        self.check_memory()
        self.labels = []
        for number in range(1, self.tables.count + 1):
            label = &self.tables.labels[number]
            self.labels.append(PyUnicode_DecodeUTF8(label.text, label.length, NULL))
        return 0

    cdef int number_objects(self, cnp.ndarray column) except -1:
        """Readers reuse one object for equal labels, so an address usually tells the number."""
        cdef PyObject** objects = <PyObject**>cnp.PyArray_DATA(column)
        cdef PyObject** recent = <PyObject**>self.arena.allocate(RECENT * sizeof(PyObject*))
        cdef int32_t recent_numbers[RECENT]
        cdef Py_ssize_t i, slot
        if cnp.PyArray_TYPE(column) != cnp.NPY_OBJECT or not cnp.PyArray_ISCARRAY_RO(column):
            raise ValueError("expected a contiguous array of objects")
        self.labels = []
        self.segments = <Segment*>self.arena.allocate(
            (1 + self.n_rows // SEGMENT_ROWS) * sizeof(Segment))
        self.cut_segments(NULL, 0, self.n_rows, 0)
        for i in range(self.n_rows):
            slot = (<uint64_t>objects[i] * 0x9E3779B97F4A7C15ULL >> 32) % RECENT
            if recent[slot] != objects[i]:
                prefetch(objects[min(i + 16, self.n_rows - 1)])
                recent[slot], recent_numbers[slot] = objects[i], self.number_object(objects + i)
            self.numbers[i] = recent_numbers[slot]
        return self.check_memory()

    cdef int32_t number_object(self, PyObject** item) except -1:
        cdef char identity[9]
        cdef const char* text = identity
        cdef Py_ssize_t length = 1 + sizeof(PyObject*)
        cdef int32_t number
        if type(<object>item[0]) is str and PyUnicode_IS_ASCII(<object>item[0]):
            text = PyUnicode_AsUTF8AndSize(<object>item[0], &length)
        else:
            identity[0] = -1  # as in no text
            memcpy(identity + 1, item, sizeof(PyObject*))
        number = number_of(self.tables, text, length, length)
        if number > len(self.labels):
            self.labels.append(<object>item[0])
        return number

    cdef int32_t merged(self, int k, int32_t number) noexcept:
        """The first table's number for a label of table k."""
        cdef const Label* label = &self.tables[k].labels[number]
        return number_of(self.tables, label.text, label.length, label.length) if k else number

    cdef int check_memory(self) except -1:
        cdef int k
        for k in range(self.n_tables):
            if self.tables[k].failed:
                raise MemoryError("the column has too many distinct values")
        return 0

    def encode(self, positions, dtype):
        """Every row's code, given that of each label, and -1 for a null. Call it once."""
        cdef cnp.ndarray table = contiguous(positions, cnp.NPY_INTP)
        cdef cnp.ndarray result = new_vector(self.n_rows, cnp.dtype(dtype).num)
        cdef int32_t number
        cdef int k
        if len(table) != len(self.labels):
            raise ValueError("expected a code for each label")
        for k in range(self.n_tables):
            self.positions[k] = <int32_t*>self.arena.allocate(4 * (self.tables[k].count + 1))
            self.positions[k][0] = -1
            for number in range(1, self.tables[k].count + 1):
                self.positions[k][number] = indices_of(table)[self.merged(k, number) - 1]
        self.codes, self.code_size = cnp.PyArray_BYTES(result), cnp.PyArray_ITEMSIZE(result)
        self.run()
        return result

    cdef int run(self) except -1:
        cdef Py_ssize_t k
        if self.n_rows <= 2 * SEGMENT_ROWS:  # not worth a thread
            for k in range(self.n_segments):
                self.run_chunk(k, 0)
        else:
            with nogil:
                self.pool.run(self, self.n_segments)
        return 0

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Segment* segment = &self.segments[chunk]
        cdef const int32_t* numbers = self.numbers + segment.row
        cdef const int32_t* positions = self.positions[segment.worker]
        if self.codes == NULL:
            segment.worker = worker
            encode_segment(&self.tables[worker], segment, self.format, self.numbers)
        elif self.code_size == 1:
            translate(numbers, segment.n, positions, <int8_t*>self.codes + segment.row)
        elif self.code_size == 2:
            translate(numbers, segment.n, positions, <int16_t*>self.codes + segment.row)
        else:
            translate(numbers, segment.n, positions, <int32_t*>self.codes + segment.row)
        return 0
