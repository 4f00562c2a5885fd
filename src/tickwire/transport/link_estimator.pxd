cimport cython

from tickwire.codec.buffers cimport i64

cdef double _ROUND, _OUTAGE, _TOLERANCE, _NEVER
cdef int _LEAST_SAMPLES, _JITTER_SAMPLES, _LOSS_PACKETS


@cython.final
cdef class LinkEstimator:
    cdef public double base, reading_delay
    cdef readonly double rtt, sent_at, length, delivered, latest_delivered
    cdef double _jitter, _last_sample, _last_step, _heard_at, _began, _least, _first_sent
    cdef i64 _count, _samples, _acked, _settled, _lost
    cdef double[3] _bytes, _seconds
    cdef _begin_round(self, double now)
    cpdef double queue(self) noexcept
    cpdef double tolerance(self) noexcept
    cdef acknowledged(self, i64 size)
    cdef sample(self, double rtt, double sent_at)
    cdef bint end_round(self, double now, double interval) except -1
    cdef settled(self, bint lost)
    cdef double loss(self) except -1
    cdef double take_loss(self) except -2
    cdef forget_losses(self)
