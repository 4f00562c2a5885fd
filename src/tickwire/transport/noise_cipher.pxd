cimport cython

from tickwire.codec cimport intrinsics

cdef object _encrypt, _decrypt


@cython.final
cdef class NoiseCipher:
    cdef readonly object key
    cdef object _aead
