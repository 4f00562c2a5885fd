# setup.py: -O2
cimport cython

from tickwire.game.handles cimport FieldDescriptor, Handle, StoragePlace
from tickwire.game.schema.tracked_structures cimport (
    NumberRanges, StructureMaker, StructureState, is_same
)

cdef int _WRITE

cdef class StructureDescriptor


@cython.final
cdef class StructureLink:
    cdef readonly StructureDescriptor descriptor
    cdef Handle handle
    cdef readonly list cells
    cdef readonly object item
    cdef readonly tuple leaves


@cython.final
cdef class StructureDescriptor:
    cdef readonly object kind
    cdef list _leaves
    cdef NumberRanges _ranges
    cdef StructureMaker _maker
    cdef assemble(self, list cells, StructureLink link)
    @cython.locals(state=StructureState)
    cdef tuple flatten(self, value)
    @cython.locals(place=StoragePlace, leaf=FieldDescriptor, link=StructureLink)
    cdef _read(self, Handle handle)
    @cython.locals(leaf=FieldDescriptor, index=Py_ssize_t)
    cdef bint _holds(self, Handle handle, list cells) except -1
    @cython.locals(place=StoragePlace, leaf=FieldDescriptor, index=Py_ssize_t, link=StructureLink)
    cdef _write(self, Handle handle, value)
    cdef tuple _checked_leaves(self, value)
    @cython.locals(leaf=FieldDescriptor, index=Py_ssize_t)
    cdef write_changes(self, Handle handle, StructureLink link)
    @cython.locals(leaf=FieldDescriptor)
    cdef _refresh(self, Handle handle, StructureLink link)


@cython.locals(handle=Handle, descriptor=StructureDescriptor)
cpdef refresh_structures(list handles)
