# A growing table of distinct texts in UTF-8, which numbers them as they come.
#
# A label's first bytes are kept as words, complemented and filled up with zeros. UTF-8 has no byte
# 0xff, so the words of a label that fits them tell it from every other that does.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

cdef enum:
    WORDS = 4  # of 8 bytes

cdef struct Label:
    uint64_t words[WORDS]
    int64_t length
    const char* text

cdef struct Slot:
    uint64_t first_word
    int32_t number  # 0 where it is empty

cdef struct Labels:
    Label* labels  # by number
    Slot* slots
    int32_t count
    int shift  # from a hash to its slot
    int64_t longest
    bint failed  # for lack of memory

cdef char LEADING[16 * WORDS]  # ones, then zeros: a window on it masks the end of a label
memset(LEADING, 0xff, 8 * WORDS)


cdef inline uint64_t word_at(const char* address) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, address, 8)
    return word


cdef inline void read_words(const char* text, int64_t length, int n_words,
                            uint64_t* words) noexcept nogil:
    """Reads `n_words` whatever the length."""
    cdef int k
    for k in range(n_words):
        words[k] = ~word_at(text + 8 * k) & word_at(LEADING + 8 * (WORDS + k) - length)


cdef inline uint64_t hash_words(const uint64_t* words, int n_words) noexcept nogil:
    """Words of zeros add nothing, so a short label may leave them out."""
    cdef uint64_t result = words[0] * 0x9E3779B97F4A7C15ULL
    cdef int k
    for k in range(1, n_words):
        result += (words[k] ^ (words[k] >> 32)) * (scramble(k) | 1)
    return result


cdef inline size_t first_slot(const Labels* table, const Label* label) noexcept nogil:
    cdef uint64_t result = hash_words(label.words, WORDS)
    cdef Py_ssize_t k
    for k from 8 * WORDS <= k < label.length by 8:
        result = scramble(result + word_at(label.text + min(k, label.length - 8)))
    return result >> table.shift


cdef inline size_t next_slot(const Labels* table, size_t slot) noexcept nogil:
    return (slot + 1) & (<uint64_t>-1 >> table.shift)


cdef inline int32_t room_of(const Labels* table) noexcept nogil:
    """A label that has lost its slot to another is slow to find, so a small table stays sparse."""
    cdef int bits = 64 - table.shift
    return 1 << (bits - 6 if bits <= 14 else bits - 4 if bits <= 17 else bits - 2)


cdef bint grow(Labels* table) noexcept nogil:
    cdef int32_t number
    cdef size_t slot
    cdef Labels larger = table[0]
    larger.shift = table.shift - 1 if table.slots != NULL else 54
    larger.slots = NULL
    if larger.shift > 31:
        larger.slots = <Slot*>calloc(<size_t>1 << (64 - larger.shift), sizeof(Slot))
    if larger.slots != NULL:
        larger.labels = <Label*>realloc(table.labels, (room_of(&larger) + 1) * sizeof(Label))
    if larger.slots == NULL or larger.labels == NULL:
        free(larger.slots)
        table.failed = True
        return False
    memset(larger.labels, 0, sizeof(Label))
    larger.slots[0].first_word = 256  # or, while empty, it would pass for that of the empty text
    for number in range(1, table.count + 1):
        slot = first_slot(&larger, &larger.labels[number])
        while larger.slots[slot].number:
            slot = next_slot(&larger, slot)
        larger.slots[slot] = Slot(larger.labels[number].words[0], number)
    free(table.slots)
    table[0] = larger
    return True


cdef void discard(Labels* table) noexcept nogil:
    free(table.labels)
    free(table.slots)


cdef inline uint64_t differences(const uint64_t* a, const uint64_t* b, int n_words) noexcept nogil:
    cdef uint64_t result = 0
    cdef int k
    for k in range(n_words):
        result |= a[k] ^ b[k]
    return result


cdef int32_t number_of(Labels* table, const char* text, int64_t length,
                       int64_t room) noexcept nogil:
    """Counting from 1. `room` bytes may be read, and a new label's text must stay where it is."""
    cdef char copy[8 * WORDS]
    cdef Label label
    cdef const Label* known
    cdef size_t slot
    if table.failed or table.slots == NULL and not grow(table):
        return 0
    label.text, label.length = text, length
    if room < 8 * WORDS:
        memset(copy, 0, sizeof(copy))
        text = <char*>memcpy(copy, text, length) if length else &copy[0]
    read_words(text, min(length, 8 * WORDS), WORDS, label.words)
    slot = first_slot(table, &label)
    while table.slots[slot].number:
        known = table.labels + table.slots[slot].number
        if known.length == length and not differences(known.words, label.words, WORDS) and (
                length <= 8 * WORDS or not memcmp(known.text, text, length)):
            return table.slots[slot].number
        slot = next_slot(table, slot)
    table.count += 1
    table.labels[table.count], table.slots[slot] = label, Slot(label.words[0], table.count)
    table.longest = max(table.longest, length)
    if table.count == room_of(table):
        grow(table)
    return table.count


cdef inline bint find_quickly(const Labels* table, const char* text, int64_t length, int n_words,
                              int32_t* number) noexcept nogil:
    """Finds most known labels. None in the table may be longer than `n_words`, which are read."""
    cdef uint64_t words[WORDS]
    if length > 8 * n_words:
        return False
    read_words(text, length, n_words, words)
    cdef const Slot* slot = table.slots + (hash_words(words, n_words) >> table.shift)
    number[0] = slot.number
    return slot.first_word == words[0] and not differences(
        &table.labels[slot.number].words[1], &words[1], n_words - 1)
