# cython: boundscheck=False, wraparound=False
# setup.py: inline
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_TYPE
from libc.string cimport memcpy

cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()

cdef enum:
    CACHE_LINE = 64
    CERTAIN = 32768 - 16

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define tw_bit_length(value) (64 - __builtin_clzll((value) | 1) - !(value))
    #define tw_lowest_bit(value) __builtin_ctzll(value)
    #define tw_seldom(condition) __builtin_expect(!!(condition), 0)
    typedef short tw_eight __attribute__((vector_size(16), aligned(2), may_alias));
    static inline void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) {
        const tw_eight low = {0, 1, 2, 3, 4, 5, 6, 7}, high = {8, 9, 10, 11, 12, 13, 14, 15};
        tw_eight *half = (tw_eight *)totals;
        half[0] += (((low > symbol) & certain) - half[0]) >> pace;
        half[1] += (((high > symbol) & certain) - half[1]) >> pace;
    }
    #else
    #define tw_seldom(condition) (!!(condition))
    static int tw_bit_length(unsigned long long value) {
        int length = 0, step;
        for (step = 32; step; step >>= 1) if (value >> step) value >>= step, length += step;
        return length + (int)value;
    }
    #define tw_lowest_bit(value) (tw_bit_length((value) & (0 - (value))) - 1)
    static void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) {
        int at;
        for (at = 0; at < 16; at++) totals[at] += ((at > symbol ? certain : 0) - totals[at]) >> pace;
    }
    #endif
    #define tw_prefetch(address) ((void)*(volatile const char *)(size_t)(address))
    #define tw_first_items(list) ((size_t)((PyListObject *)(list))->ob_item)
    """
    int tw_bit_length(unsigned long long value) noexcept
    int tw_lowest_bit(unsigned long long value) noexcept
    void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) noexcept
    bint seldom "tw_seldom" (bint condition) noexcept
    size_t tw_first_items(list items) noexcept
    void prefetch "tw_prefetch" (long long address) noexcept


cdef inline int bit_length(unsigned long long value) noexcept:
    return tw_bit_length(value)


cdef inline int lowest_bit(unsigned long long value) noexcept:
    return tw_lowest_bit(value)


cdef inline long long address_of(object value) noexcept:
    return <size_t><void*>value


cdef inline void prefetch_bytes(char* data, Py_ssize_t start, Py_ssize_t end) noexcept:
    while start < end:
        prefetch(<size_t>data + start)
        start += CACHE_LINE


cdef inline void prefetch_longs(long long[::1] items, Py_ssize_t start, Py_ssize_t end) noexcept:
    prefetch_bytes(<char*>&items[0], 8 * start, 8 * min(end, items.shape[0]))


cdef inline void prefetch_ints(int[::1] items, Py_ssize_t start, Py_ssize_t end) noexcept:
    prefetch_bytes(<char*>&items[0], 4 * start, 4 * min(end, items.shape[0]))


cdef inline void prefetch_floats(double[::1] items, Py_ssize_t end) noexcept:
    prefetch_bytes(<char*>&items[0], 0, 8 * min(end, items.shape[0]))


cdef inline void prefetch_slots(unsigned short[::1] items, Py_ssize_t end) noexcept:
    prefetch_bytes(<char*>&items[0], 0, 2 * min(end, items.shape[0]))


cdef inline void prefetch_list(list items) noexcept:
    if len(items):
        prefetch(tw_first_items(items))


cdef inline int copy_items(unsigned short[::1] source, unsigned short[::1] target) except -1:
    if source.shape[0] != target.shape[0]:
        raise ValueError("the arrays differ in length")
    memcpy(&target[0], &source[0], 2 * source.shape[0])
    return 0


cdef inline bytes big_endian(unsigned long long value, int count):
    cdef char[8] data
    cdef int at
    for at in range(8):
        data[at] = <char>(value >> 56 - 8 * at)
    return PyBytes_FromStringAndSize(&data[8 - count], count)


cdef inline bytes nonce_bytes(unsigned long long value):
    cdef char[12] data
    cdef int at
    for at in range(12):
        data[at] = 0 if at < 4 else <char>(value >> 8 * (at - 4))
    return PyBytes_FromStringAndSize(data, 12)


cdef inline bytes bytes_at(bytearray buffer, Py_ssize_t start, Py_ssize_t count):
    if start < 0 or not 0 <= count <= len(buffer) - start:
        raise IndexError("outside the buffer")
    return PyBytes_FromStringAndSize(PyByteArray_AS_STRING(buffer) + start, count)


cdef inline int copy_into(bytearray buffer, Py_ssize_t start, bytes data) except -1:
    if start < 0 or len(data) > len(buffer) - start:
        raise IndexError("outside the buffer")
    memcpy(PyByteArray_AS_STRING(buffer) + start, PyBytes_AS_STRING(data), len(data))
    return 0


cdef inline long long* unchecked(long long[::1] integers) noexcept:
    return &integers[0]


cdef inline void adapt(unsigned short* model, Py_ssize_t first, int symbol, int pace) noexcept:
    tw_adapt(&model[first], symbol, pace, CERTAIN)


cdef inline Py_ssize_t size_of(object value) noexcept:
    return Py_TYPE(value).tp_basicsize


cdef inline unsigned short* slots_at(unsigned short[::1] model, Py_ssize_t first, Py_ssize_t count) except NULL:
    if seldom(first < 0 or first > model.shape[0] - count):
        raise IndexError("outside the model")
    return &model[0]


cdef inline unsigned long thread_id() noexcept:
    return PyThread_get_thread_ident()
