cimport cython

from tickwire.codec.buffers cimport i64

cdef int _EPOCH_BITS


@cython.final
cdef class PacketKeys:
    cdef readonly i64 epoch
    cdef object _current
    cdef list _later
    @cython.locals(ahead=Py_ssize_t)
    cpdef cipher(self, i64 sequence)
    cpdef forget_before(self, i64 sequence)
