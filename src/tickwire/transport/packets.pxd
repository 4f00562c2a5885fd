from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64

cdef Py_ssize_t _OVERHEAD, _MAX_DATAGRAM, _HEADER_BYTES

cpdef connection_id(bytes datagram)

cpdef bytes header(i64 id, i64 sequence)

cpdef i64 expand(i64 low_bits, i64 near) noexcept
