# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.versions cimport Versions
from tickwire.game.history cimport Track
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.sent_packet_log cimport SentPacketLog

cdef i64 NEVER


@cython.final
cdef class AckedTrack(Track):
    cdef Py_ssize_t _start, _count
    cdef i64 id, _loaded_to, _newest
    cdef Versions _versions
    cdef readonly CapturedEntity captured
    cdef i64[::1] _waiting
    @cython.locals(index=Py_ssize_t, later=Py_ssize_t)
    cdef int add(self, i64 tick, int version, i64 horizon) except -1
    cdef inline Py_ssize_t _place_of(self, Py_ssize_t index) noexcept
    cdef inline i64 _tick_at(self, Py_ssize_t index) noexcept
    cdef inline i64 _version_at(self, Py_ssize_t index) noexcept
    @cython.locals(at=Py_ssize_t)
    cdef inline int _set(self, Py_ssize_t index, i64 tick, i64 version) noexcept
    @cython.locals(larger="long long[::1]")
    cdef _grow(self)
    cdef int _put_version(self, i64 tick, int version) except -1
    cdef load(self, i64 horizon)
    @cython.locals(at=Py_ssize_t)
    cdef int _load_first(self, Py_ssize_t count) except -1
    cdef int _drop_first(self, Py_ssize_t count) except -1
    @cython.locals(old=Py_ssize_t)
    cdef int _forget(self, i64 horizon) except -1
    @cython.locals(is_old=bint)
    cdef bint trim(self, i64 horizon, i64 grace) except -1
    cdef Py_ssize_t entries(self) except -1
    cdef i64 tick_of(self, Py_ssize_t entry) except? 1234567
    cdef bint is_absent(self, Py_ssize_t entry) except -1
    @cython.locals(steps=i64, version=i64)
    cdef i64 steps_of(self, Py_ssize_t entry, Py_ssize_t lane) except? 1234567


@cython.final
cdef class AckedTracks:
    cdef readonly list by_type
    cdef readonly dict by_id
    cdef list _cache
    cdef Capture _capture
    cdef SentPacketLog _log
    cdef i64 _keep, _lasting, _grace, _caught_up_at, _maintain_until, _trimmed_at
    @cython.locals(now=i64)
    cdef maintain(self, bint thinned)
    @cython.locals(
        now=i64, horizon=i64, afresh=bint, tick=i64, version=int, start=i64, end=i64, at=i64,
        log=SentPacketLog,
    )
    cdef catch_up(self)
    @cython.locals(track=AckedTrack)
    cpdef load(self, id)
    @cython.locals(track=AckedTrack)
    cpdef load_type(self, int type)
    @cython.locals(track=AckedTrack)
    cdef int _add(self, i64 id, i64 tick, int version, i64 horizon) except -1
    @cython.locals(track=AckedTrack, captured=CapturedEntity)
    cdef AckedTrack _find(self, id)
    cdef _drop_all(self)
    @cython.locals(track=AckedTrack)
    cdef _trim_if_due(self, i64 now)
