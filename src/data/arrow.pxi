# Text that pandas, polars and pyarrow lend through Arrow's C stream interface.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data

cdef enum TextFormat:
    SHORT_OFFSETS, LONG_OFFSETS, VIEWS

cdef struct TextView:  # a text of up to 12 bytes stands in place of the last three fields
    int32_t length
    int32_t prefix
    int32_t buffer
    int32_t offset

cdef struct Text:
    const char* start
    int64_t length
    int64_t room  # bytes that may be read from `start` on


@cython.final
cdef class ArrowChunk:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef tuple read_text_stream(column):
    """The format and the chunks."""
    capsule = column.__arrow_c_stream__(None)  # some versions of polars have no default
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule,
                                                                            "arrow_array_stream")
    cdef ArrowSchema schema
    cdef ArrowChunk chunk
    if stream.get_schema(stream, &schema):
        raise ValueError("the column's type cannot be read")
    cdef bytes format = schema.format
    schema.release(&schema)
    chunks = []
    while True:
        chunk = ArrowChunk()
        if stream.get_next(stream, &chunk.array):
            raise ValueError("the column cannot be read")
        if chunk.array.release == NULL:
            return (b"u", b"U", b"vu").index(format), chunks
        chunks.append(chunk)


cdef inline bint is_null(const uint8_t* validity, int64_t item) noexcept nogil:
    return validity != NULL and not validity[item >> 3] >> (item & 7) & 1


cdef inline int64_t text_offset(const void* offsets, TextFormat format,
                                int64_t item) noexcept nogil:
    if format == LONG_OFFSETS:
        return (<const int64_t*>offsets)[item]
    return (<const int32_t*>offsets)[item]


cdef struct TextBuffers:
    const uint8_t* validity  # NULL if no item is null
    const void* items  # offsets or views
    const char** data
    const int64_t* sizes  # of each of `data`, for views
    const char* first_data
    int64_t end  # the last offset, or for views the last item


cdef inline TextBuffers text_buffers(const ArrowArray* array, TextFormat format) noexcept nogil:
    cdef int64_t end = array.offset + array.length
    cdef const void* validity = array.buffers[0] if array.null_count else NULL
    return TextBuffers(
        <const uint8_t*>validity, array.buffers[1], <const char**>array.buffers + 2,
        <const int64_t*>array.buffers[array.n_buffers - 1], <const char*>array.buffers[2],
        end if format == VIEWS else text_offset(array.buffers[1], format, end))


cdef inline Text text_at(const TextBuffers* buffers, TextFormat format,
                         int64_t item) noexcept nogil:
    cdef const TextView* view = <const TextView*>buffers.items + item
    cdef int64_t begin
    if format != VIEWS:
        begin = text_offset(buffers.items, format, item)
        return Text(buffers.first_data + begin,
                    text_offset(buffers.items, format, item + 1) - begin, buffers.end - begin)
    if view.length <= 12:
        return Text(<const char*>&view.prefix, view.length, 16 * (buffers.end - item) - 4)
    return Text(buffers.data[view.buffer] + view.offset, view.length,
                buffers.sizes[view.buffer] - view.offset)
