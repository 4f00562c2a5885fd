# setup.py: -O2
cimport cython


@cython.locals(a=double, b=double)
cpdef bint is_same(one, other) except -1


@cython.final
cdef class NumberRanges:
    cdef list _types, _lows, _highs
    @cython.locals(index=Py_ssize_t)
    cpdef bint hold(self, tuple values) except -1


@cython.final
cdef class StructureMaker:
    cdef object kind, values_of, _build, _cls, _set_state
    cdef NumberRanges ranges
    cpdef make(self, values, link)


@cython.final
cdef class StructureState:
    cdef public object kind, link
    cdef StructureMaker maker
    cdef tuple values
    @cython.locals(before=tuple, values=tuple)
    cdef commit(self, record)
    cdef tuple _checked(self, tuple values)


@cython.locals(index=Py_ssize_t)
cdef bint _are_same(tuple before, tuple values) except -1
@cython.locals(state=StructureState)
cdef _commit(record)
