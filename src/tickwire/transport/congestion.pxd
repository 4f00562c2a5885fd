cimport cython

from tickwire.transport.link_estimator cimport LinkEstimator

cdef double _MODEST_RATE, _LEAST_RATE, _CUT, _UNDO, _CREEP, _SURGE
cdef double _MEMORY, _SURPRISING_LOSS, _SUSPECTED_LOSS, _NEVER


@cython.final
cdef class CongestionController:
    cdef readonly double rate, cut_at, usual_loss
    cdef readonly bint full, was_lossy
    cdef LinkEstimator _estimator
    cdef long long _delayed_rounds, _lossy_spans, _spans
    cdef double _capacity, _first_capacity, _first_cut_at
    cdef list _level
    cdef review(self, double now)
    cdef _answer_delay(self, double now)
    @cython.locals(high=bint, margin=double)
    cdef bint _is_lossy(self, double loss) except -1
    cdef _cut(self, double now, double capacity, double floor)
    @cython.locals(estimator=LinkEstimator, past=double, clear=bint, growth=double, shown=double)
    cdef _grow(self, double now)
    cdef bint _may_be_ours(self) except -1
    cdef double _with_losses(self, double delivered) noexcept
