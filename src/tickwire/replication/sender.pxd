cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport Encoder
from tickwire.replication.feeds cimport Feed, Feeds
from tickwire.replication.records cimport Format, Packet, Record


@cython.final
cdef class Part:
    cdef readonly i64 tick, slipped, own_effects
    cdef public bytes payload
    cdef list feeds, states
    cdef object model


@cython.final
cdef class SnapshotSender:
    cdef Format _format
    cdef Feeds _feeds
    cdef double _allowance, _credit
    cdef i64 _next_alias, _model_tick, _trials, _parts, _slipped, _own_effects
    cdef object _model
    cdef Part _trial
    @cython.locals(part=Part, feed=Feed, start=Py_ssize_t)
    cpdef list send(self, header, bint exact)
    @cython.locals(part=Part, end=Py_ssize_t)
    cdef Part _fit(self, header, list due, Py_ssize_t start, bint exact)
    @cython.locals(
        tick=i64, own=Py_ssize_t, part=Part, coder=Encoder, packet=Packet, affordable=Py_ssize_t,
        index=Py_ssize_t, size=Py_ssize_t, longest=Py_ssize_t, feed=Feed, record=Record,
    )
    cdef Part _pack(self, header, list due, Py_ssize_t start, Py_ssize_t end, bint exact)
    cpdef acknowledge(self, Part part)
