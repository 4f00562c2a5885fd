cimport cython

from tickwire.game cimport handles
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport IntList
from tickwire.codec.lanes cimport Layout
from tickwire.codec.versions cimport Versions
from tickwire.game.columns cimport Column
from tickwire.game.spatial_grid cimport GridPoint
from tickwire.game.handles cimport Handle
from tickwire.game.table cimport Table
from tickwire.replication.send_rates cimport SendClocks, SendRateLimiter

cdef i64 NEVER
cdef int EVERYONE, NOBODY, SHARED, OWNER


@cython.final
cdef class TypeCapture:
    cdef readonly Table table
    cdef readonly object shape
    cdef double importance
    cdef tuple wraps
    cdef bint has_position, has_owner_fields, has_large_defaults, is_drawn_as_is, is_simple, has_vision_field
    cdef readonly bint is_controlled, is_near_only
    cdef readonly bint can_hide
    cdef readonly Layout layout
    cdef readonly Py_ssize_t inline_limit
    cdef Column x, y, z
    cdef SendRateLimiter limiter
    cdef object reckoning


@cython.final
cdef class CapturedEntity:
    # What is read for each client comes first, so as to share a cache line.
    cdef readonly i64 owner, gone, as_of
    cdef readonly int for_others, for_owner, type, predictor, resend_ticks, slot
    cdef readonly unsigned char has_large_values, has_references, revised, owner_changed, gives_vision, carrier_changed
    cdef readonly i64 id
    cdef readonly int truth_for_others, truth_for_owner
    cdef readonly i64 captured_at, carrier
    cdef i64 input_at
    cdef double x, y, z
    cdef readonly TypeCapture traits
    cdef GridPoint point
    cdef set _sleepers
    cdef readonly tuple exact, input
    cdef readonly Handle entity
    cdef readonly list references
    cdef SendClocks clocks
    cdef object fix_maker, _bodies
    cdef set_point(self, GridPoint point)
    cdef set_references(self, list ids)
    cdef add_sleeper(self, table)
    cdef remove_sleeper(self, table)
    cdef set take_sleepers(self)
    cdef int common_version(self) noexcept


@cython.final
cdef class Capture:
    cdef readonly dict live, departed
    cdef readonly list new, changed, gone, edited
    cdef readonly i64 tick, previous_tick, rewind_ticks
    cdef readonly Versions versions
    cdef readonly bint rewinds
    cdef dict _owners_fixes
    cdef readonly i64 snapshots
    cdef readonly object store
    cdef IntList common_versions
    cdef list _free_slots, _traits, _guessed, _recapture
    @cython.locals(captured=CapturedEntity, traits=TypeCapture, table=Table, at=Py_ssize_t, row=Py_ssize_t)
    cpdef take(self, i64 tick, dict owners_fixes)
    @cython.locals(captured=CapturedEntity, traits=TypeCapture, row=Py_ssize_t)
    cpdef take_inputs(self, input_of)
    @cython.locals(carrier=CapturedEntity, captured=CapturedEntity, table=Table)
    cdef _capture_riders(self, list tables)
    @cython.locals(captured=CapturedEntity, handle=Handle)
    cdef _apply_spawns(self)
    cdef _forget(self, id)
    cdef int _take_slot(self) except -1
    @cython.locals(captured=CapturedEntity, traits=TypeCapture)
    cpdef CapturedEntity find(self, entity)
    cdef int _capture(self, CapturedEntity captured, Py_ssize_t row) except -1
    cdef int _capture_numbers(self, CapturedEntity captured, Py_ssize_t row) except -1
    @cython.locals(recapture=bint)
    cdef _capture_state(self, CapturedEntity captured)
    cdef int _note_owner(self, CapturedEntity captured, i64 owner) except -1
    cdef _publish(self, CapturedEntity captured, tuple truth, tuple shown)
    cdef bint _has_new_blob(self, CapturedEntity captured, int version, tuple state) except -1
    cdef int _masked(self, CapturedEntity captured, tuple wire, int unmasked, int before) except -1
    cpdef tuple state(self, CapturedEntity captured, int version)
    cdef _end(self, CapturedEntity captured)
    cdef tuple _rate_limited(self, CapturedEntity captured, tuple wire)
    cdef tuple _reckoned(self, CapturedEntity captured, tuple wire, tuple exact)
