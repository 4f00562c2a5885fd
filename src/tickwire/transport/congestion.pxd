cimport cython

from tickwire.transport.gauge cimport Gauge

cdef double _LEAST_RATE, _CUT, _CREEP, _MEMORY, _SURPRISING_LOSS, _SUSPECTED_LOSS, _NEVER


@cython.final
cdef class Congestion:
    cdef readonly double rate, cut_at
    cdef readonly bint full
    cdef Gauge _gauge
    cdef int _delayed_rounds, _lossy_spans
    cdef double _usual_loss
    cdef tuple _before
    cdef list _level
    @cython.locals(gauge=Gauge, queue=double, tolerance=double)
    cdef review(self, double now)
    @cython.locals(gauge=Gauge)
    cdef _answer_delay(self, double now)
    @cython.locals(high=bint, cuts=int)
    cdef bint _is_lossy(self, double loss) except -1
    @cython.locals(rate=double)
    cdef _cut(self, double now)
    @cython.locals(gauge=Gauge, calm=double, growth=double, shown=double)
    cdef _grow(self, double now)
