# Text to factor codes. On a large frame this is most of the work outside the fit, and the general
# encoders of pandas and Arrow take five times as long on short labels.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef enum:
    SLOT_BITS = 14
    MOST_LABELS = 4096  # in one segment; its table then stays sparse and in cache

cdef struct Label:
    uint64_t head  # its first and last 8 bytes, which are the whole of a short label
    uint64_t tail
    int64_t length  # -1 for a missing value
    int64_t row

cdef struct Segment:
    const char* data
    Py_ssize_t data_size
    const void* offsets  # NULL for items of 8 bytes
    bint wide
    const uint8_t* validity
    Py_ssize_t first  # the segment's first item in those buffers
    Py_ssize_t n
    Py_ssize_t start  # and its first row in the column
    int16_t* slots  # a label's number plus 1
    Label* labels
    Py_ssize_t n_labels


cdef inline int64_t label_start(const Segment* segment, Py_ssize_t item) noexcept nogil:
    if segment.offsets == NULL:
        return 8 * item
    if segment.wide:
        return (<const int64_t*>segment.offsets)[item]
    return (<const int32_t*>segment.offsets)[item]


cdef inline uint64_t word_at(const char* address) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, address, 8)
    return word


cdef uint64_t short_word(const char* address, Py_ssize_t length) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, address, length)
    return word


cdef uint64_t LEADING_BYTES[9]
LEADING_BYTES = [short_word(b"\xff" * 8, length) for length in range(9)]


cdef inline Py_ssize_t encode_segment(Segment segment, int16_t* codes) noexcept nogil:
    """Returns the number of distinct labels, or -1 if there are too many."""
    cdef Label label
    cdef Label* known
    cdef const char* text
    cdef uint64_t key
    cdef Py_ssize_t i, k, item, begin, slot, code, n_labels = 0
    for i in range(segment.n):
        item = segment.first + i
        begin = label_start(&segment, item)
        text, label.length = segment.data + begin, label_start(&segment, item + 1) - begin
        label.head = label.tail = key = 0
        if segment.validity != NULL and not segment.validity[item >> 3] >> (item & 7) & 1:
            label.length = -1
        elif label.length > 8:
            label.head, label.tail = word_at(text), word_at(text + label.length - 8)
            for k from 8 <= k < label.length - 8 by 8:
                key = scramble(key + word_at(text + k))
            key = scramble(key + label.tail)
        elif begin + 8 <= segment.data_size:
            label.head = word_at(text) & LEADING_BYTES[label.length]
        else:
            label.head = short_word(text, label.length)
        slot = ((key + label.head) * 0x9E3779B97F4A7C15ULL) >> (64 - SLOT_BITS)
        while True:
            code = segment.slots[slot] - 1
            if code < 0:
                if n_labels == MOST_LABELS:
                    return -1
                code, label.row = n_labels, i
                segment.labels[code], segment.slots[slot] = label, code + 1
                n_labels += 1
                break
            known = segment.labels + code
            if (known.head == label.head and known.length == label.length
                    and known.tail == label.tail and (label.length <= 16 or not memcmp(
                        text, segment.data + label_start(&segment, segment.first + known.row),
                        label.length))):
                break
            slot = (slot + 1) & ((1 << SLOT_BITS) - 1)
        codes[i] = code
    return n_labels


@cython.final
cdef class Encoder(Task):
    """Numbers the distinct items of a column, which comes in segments of

    (address and size of the data, address of the offsets or 0, whether they have 64 bits,
    address of the validity bits or 0, first item, number of items), as Arrow stores text.
    The caller keeps those buffers alive.
    """

    cdef Segment* segments
    cdef Py_ssize_t n_segments, n_rows
    cdef cnp.ndarray local  # codes within each segment
    cdef int16_t* local_codes
    cdef const Py_ssize_t* positions  # NULL until the second stage
    cdef void* out
    cdef bint narrow
    cdef Pool pool
    cdef Arena arena

    def __cinit__(self, list segments, Pool pool not None):
        cdef Segment* segment
        cdef size_t data, offsets, validity
        self.pool, self.arena = pool, Arena()
        self.segments = <Segment*>self.arena.allocate(len(segments) * sizeof(Segment))
        for data, data_size, offsets, wide, validity, first, n in segments:
            segment = &self.segments[self.n_segments]
            segment[0] = Segment(<const char*>data, data_size, <const void*>offsets, wide,
                                 <const uint8_t*>validity, first, n, self.n_rows, NULL, NULL, 0)
            segment.slots = <int16_t*>self.arena.allocate(sizeof(int16_t) << SLOT_BITS)
            segment.labels = <Label*>self.arena.allocate(MOST_LABELS * sizeof(Label))
            self.n_segments += 1
            self.n_rows += n
        self.local = new_vector(self.n_rows, cnp.NPY_INT16)
        self.local_codes = <int16_t*>cnp.PyArray_DATA(self.local)
        with nogil:
            pool.run(self, self.n_segments)

    def first_rows(self):
        """Where each segment's distinct items first occur, or None if they are too many."""
        cdef Segment segment
        cdef Py_ssize_t k
        rows = []
        for segment in self.segments[:self.n_segments]:
            if segment.n_labels < 0:
                return None
            rows += [segment.start + segment.labels[k].row for k in range(segment.n_labels)]
        return rows

    def codes(self, positions, bint narrow):
        """Every row's code, of 8 bits or 16, given that of each of the first rows. Call it once."""
        cdef cnp.ndarray table = contiguous(positions, cnp.NPY_INTP)
        cdef cnp.ndarray result = new_vector(self.n_rows, cnp.NPY_INT8) if narrow else self.local
        self.positions, self.out, self.narrow = indices_of(table), cnp.PyArray_DATA(result), narrow
        with nogil:
            self.pool.run(self, self.n_segments)
        return result

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Segment segment = self.segments[chunk]
        cdef int16_t* codes = self.local_codes + segment.start
        cdef int8_t* narrow_codes = <int8_t*>self.out + segment.start
        cdef const Py_ssize_t* positions = self.positions
        cdef Py_ssize_t i
        if positions == NULL:
            if segment.validity == NULL and segment.offsets != NULL and segment.wide:
                i = encode_segment(segment, codes)  # a copy of the loop for pandas' usual text
            else:
                i = encode_segment(segment, codes)
            self.segments[chunk].n_labels = i
            return 0
        for i in range(chunk):
            positions += self.segments[i].n_labels
        if self.narrow:
            for i in range(segment.n):
                narrow_codes[i] = positions[codes[i]]
        else:
            for i in range(segment.n):
                codes[i] = positions[codes[i]]
        return 0
