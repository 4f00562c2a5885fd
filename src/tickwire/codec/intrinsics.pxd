# setup.py: inline
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

cdef enum:
    CACHE_LINE = 64
    CERTAIN = 32768 - 16

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define tw_bit_length(value) ((value) ? 64 - __builtin_clzll(value) : 0)
    #define tw_lowest_bit(value) __builtin_ctzll(value)
    #define tw_prefetch(address) __builtin_prefetch((const void *)(size_t)(address))
    typedef short tw_eight __attribute__((vector_size(16), aligned(2), may_alias));
    static inline void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) {
        const tw_eight low = {0, 1, 2, 3, 4, 5, 6, 7}, high = {8, 9, 10, 11, 12, 13, 14, 15};
        tw_eight *half = (tw_eight *)totals;
        half[0] += (((low > symbol) & certain) - half[0]) >> pace;
        half[1] += (((high > symbol) & certain) - half[1]) >> pace;
    }
    #else
    static int tw_bit_length(unsigned long long value) {
        int length = 0, step;
        for (step = 32; step; step >>= 1) if (value >> step) value >>= step, length += step;
        return length + (int)value;
    }
    #define tw_lowest_bit(value) (tw_bit_length((value) & (0 - (value))) - 1)
    #define tw_prefetch(address) ((void)(address))
    static void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) {
        int at;
        for (at = 0; at < 16; at++) totals[at] += ((at > symbol ? certain : 0) - totals[at]) >> pace;
    }
    #endif
    """
    int tw_bit_length(unsigned long long value) noexcept
    int tw_lowest_bit(unsigned long long value) noexcept
    void tw_adapt(unsigned short *totals, short symbol, short pace, short certain) noexcept
    void prefetch "tw_prefetch" (long long address) noexcept


cdef inline int bit_length(unsigned long long value) noexcept:
    return tw_bit_length(value)


cdef inline int lowest_bit(unsigned long long value) noexcept:
    return tw_lowest_bit(value)


cdef inline long long address_of(object value) noexcept:
    return <size_t><void*>value


cdef inline bytes big_endian(unsigned long long value, int count):
    cdef char[8] data
    cdef int at
    for at in range(8):
        data[at] = <char>(value >> 56 - 8 * at)
    return PyBytes_FromStringAndSize(&data[8 - count], count)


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


cdef inline void adapt(unsigned short[::1] model, Py_ssize_t first, int symbol, int pace) noexcept:
    tw_adapt(&model[first], symbol, pace, CERTAIN)
