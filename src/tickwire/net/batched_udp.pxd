cimport cython

from tickwire.codec cimport intrinsics

cdef Py_ssize_t _SOL_SOCKET, _SO_TIMESTAMP, _MESSAGES, _MOST_ADDRESSES, _WORD, _INT, _HEADER, _SLOT, _CONTROL_HEADER
cdef Py_ssize_t _NAME_LENGTH, _CONTROL_LENGTH, _LENGTH, _REMOTE, _LOCAL, _CONTROLS, _DATA, _DATA_BYTES
cdef double _UNKNOWN


@cython.final
cdef class MessageArray:
    cdef bytearray buffer
    cdef list pointers
    cdef object _address
    cdef unsigned long[::1] words
    cdef int[::1] ints
    @cython.locals(header=Py_ssize_t)
    cdef int set_lengths(self, Py_ssize_t index, Py_ssize_t name, Py_ssize_t controls, Py_ssize_t data) except -1


cdef Py_ssize_t _slot_of(Py_ssize_t index) noexcept


@cython.final
cdef class BatchReader:
    cdef object _socket, _receive
    cdef bint _is_ipv6, _wants_local
    cdef MessageArray _messages
    cdef dict _addresses
    @cython.locals(
        batch=list, first_at=double, last_at=double, at=double, wanted=Py_ssize_t, count=Py_ssize_t,
        index=Py_ssize_t, length=Py_ssize_t,
    )
    cpdef list read(self, Py_ssize_t most, double spread)
    @cython.locals(at=Py_ssize_t, end=Py_ssize_t, length=Py_ssize_t, data=Py_ssize_t, part=Py_ssize_t, arrived_at=double)
    cdef double _read_controls(self, Py_ssize_t index) except? -1
    cdef _address_in(self, Py_ssize_t slot)


@cython.final
cdef class BatchWriter:
    cdef object _socket, _send
    cdef bint _is_ipv6
    cdef MessageArray _messages
    cdef dict _addresses
    @cython.locals(each=tuple, datagram=bytes, batch=list, name_length=Py_ssize_t, controls=Py_ssize_t)
    cpdef list write(self, list datagrams)
    @cython.locals(done=Py_ssize_t, count=Py_ssize_t)
    cdef _flush(self, list batch, list unsent)
    @cython.locals(known=tuple)
    cdef bytes _packed(self, address)
