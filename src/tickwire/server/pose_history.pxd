cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Lane, RealLane


@cython.locals(at=Py_ssize_t)
cdef _round_to_steps(RealLane lane, double[::1] values)

@cython.locals(row=Py_ssize_t)
cdef _glide_floats(
    RealLane lane, double[::1] values, const double[::1] ends, const unsigned char[::1] is_steady,
    double fraction,
)

@cython.locals(row=Py_ssize_t)
cdef _glide_ints(
    Lane lane, i64[::1] values, const i64[::1] ends, const unsigned char[::1] is_steady,
    double fraction,
)
