# setup.py: -O2
cimport cython

cdef double _ROUNDING, _FAR
cdef int _LEAF_BOXES, _SCANS_PER_SORT


@cython.final
cdef class SweepAxis:
    cdef double start, speed, half, period, low, high
    cdef SweepAxis next
    cdef inline void aim(self, double low, double high, double margin) noexcept
    @cython.locals(first=double, last=double, shift=double)
    cdef bint passes(self, double near, double far) noexcept
    @cython.locals(enter=double, leave=double)
    cdef bint _crosses(self, double low, double high, double near, double far) noexcept


@cython.final
cdef class Sweep:
    cdef SweepAxis x, y, z
    cdef double length, _distance, _size
    cdef object _heading
    @cython.locals(axis=SweepAxis)
    cpdef set_wraps(self, tuple wraps)
    cdef double margin(self, double size) noexcept
    cdef bint meets(self, double x1, double x2, double y1, double y2, double z1, double z2) noexcept


@cython.final
cdef class BoxTree:
    cdef Py_ssize_t count, _scans
    cdef int[::1] _numbers
    cdef double[::1] _boxes
    cdef bint _is_sorted
    @cython.locals(at=Py_ssize_t)
    cdef int add(
        self, int number, double x1, double x2, double y1, double y2, double z1, double z2
    ) except -1
    cdef find(self, Sweep sweep, list found)
    @cython.locals(index=Py_ssize_t)
    cdef int _scan(self, Sweep sweep, Py_ssize_t start, Py_ssize_t end, list found) except -1
    cdef int _search(
        self, Sweep sweep, Py_ssize_t node, Py_ssize_t start, Py_ssize_t end, list found
    ) except -1
    cdef bint _meets(self, Sweep sweep, Py_ssize_t at) except -1
    @cython.locals(boxes="double[::1]", at=Py_ssize_t)
    cdef sort(self)
    @cython.locals(
        widest=double, widest_side=int, side=int, low=double, high=double, least=double,
        most=double, index=Py_ssize_t, at=Py_ssize_t,
    )
    cdef int _split(self, Py_ssize_t node, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(left=Py_ssize_t, right=Py_ssize_t)
    cdef int _partition(self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t middle, int side) except -1
    cdef inline double _centre(self, Py_ssize_t index, int side) except? -1
    @cython.locals(side=int, a=Py_ssize_t, b=Py_ssize_t)
    cdef int _swap(self, Py_ssize_t one, Py_ssize_t other) except -1
