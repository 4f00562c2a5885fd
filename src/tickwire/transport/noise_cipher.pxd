cimport cython

cdef object _nonce_bytes, _encrypt, _decrypt


@cython.final
cdef class NoiseCipher:
    cdef readonly object key
    cdef object _aead
