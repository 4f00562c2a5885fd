# setup.py: inline
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.string cimport memcpy

from tickwire.codec.buffers cimport i64

cdef enum:
    ROW_BYTES = 128


cdef struct Feed:
    i64 acked, changed, sent_at
    int wanted, state, first, second, third, first_gap, second_gap, slot, cost
    unsigned short type
    unsigned char is_plain
    i64 id, opened, gone, pinned_at
    double priority
    i64 prioritised_at
    int alias
    unsigned char hidden, stale, rested, is_filtered, is_near, is_shared, has_prediction
    char padding[5]


# An array of one struct turns into a pointer to it, so `rows[alias]` names a row and copies none.
ctypedef Feed Row[1]


cdef inline Row* rows_in(storage) noexcept:
    """The first row starts on a cache line."""
    return <Row*>(<size_t>PyByteArray_AS_STRING(storage) + 63 & ~<size_t>63)


cdef inline grown(storage, Py_ssize_t count):
    larger = bytearray(count * sizeof(Feed) + 63)
    if storage is not None:
        memcpy(rows_in(larger), rows_in(storage), len(storage) - 63)
    return larger


cdef inline i64 address_of(Row* rows) noexcept:
    return <size_t>rows
