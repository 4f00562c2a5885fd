# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.snapshot_format cimport EntityRecord

cdef i64 NEVER


@cython.final
cdef class EntityFeed:
    cdef readonly CapturedEntity captured
    cdef i64 acked, opened, changed, sent_at, gone, pinned_at, switched, verified, input_at
    cdef tuple input
    cdef int wanted, state, first, second, third, first_gap, second_gap, cost, alias
    cdef unsigned char stale, hidden, listed, rested, due, is_near, is_shared
    cdef object filtered
    cdef readonly double priority
    cdef list _awake
    cdef open(self, CapturedEntity captured, i64 tick)
    cdef begin(self, i64 tick)
    cdef set_near(self, bint is_near)
    cdef hide(self, i64 tick)
    cdef pin(self, CapturedEntity captured, i64 tick)
    cdef mark_stale(self)
    cdef close(self)
    cdef bint is_leaving(self) noexcept
    cdef update_pin(self, i64 tick)
    cdef sleep(self)
    @cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t, other=EntityFeed)
    cdef wake(self)
    cdef int acknowledge(self, i64 tick, int version) noexcept
    @cython.locals(base=Baselines, age=i64, longest=i64)
    cdef int fill(self, EntityRecord record, i64 tick, i64 stale_after, i64 lifetime) noexcept


@cython.locals(entities=list, captured=CapturedEntity, sleepers=set, feed=EntityFeed)
cpdef wake_sleepers(Capture capture)
