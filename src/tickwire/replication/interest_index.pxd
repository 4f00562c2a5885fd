cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.game.spatial_grid cimport SpatialGrid, GridPoint


@cython.final
cdef class LevelGrids:
    cdef readonly object field
    cdef readonly dict by_level
    cdef public bint is_polled
    cdef tuple _settings
    cdef level_of(self, CapturedEntity captured)
    cdef SpatialGrid grid_of(self, CapturedEntity captured)
    @cython.locals(grid=SpatialGrid)
    cpdef begin_round(self, dict members)


@cython.final
cdef class InterestTerm:
    cdef public LevelGrids level_grids
    cdef readonly SpatialGrid grid
    cdef readonly list fields, vision_checks, rules


@cython.final
cdef class InterestPlan:
    cdef readonly list level_grids
    cdef readonly list terms, grids, fields
    cdef SpatialGrid near_grid
    cdef bint refers, polled, polled_anywhere


@cython.final
cdef class InterestIndex:
    cdef dict level_grids
    cdef readonly Capture capture
    cdef readonly bint hides
    cdef readonly list near_grids
    cdef list grids, polled_grids, new_always_visible, plans, fields
    cdef dict vision_checks, polled, always_visible, members, key_changes, referrers
    cdef dict _by_radius, _keys, _reference_lanes
    @cython.locals(plan=InterestPlan)
    cdef list _make_near_grids(self)
    @cython.locals(capture=Capture, grid=SpatialGrid, captured=CapturedEntity, plan=InterestPlan, point=GridPoint)
    cpdef update(self)
    cdef i64 spawner_of(self, CapturedEntity captured) except? 1234567
    @cython.locals(plan=InterestPlan)
    cdef list _keys_of(self, CapturedEntity captured)
    @cython.locals(point=GridPoint, levels=LevelGrids, grid=SpatialGrid)
    cdef _follow_levels(self, CapturedEntity captured, InterestPlan plan)
    @cython.locals(plan=InterestPlan, point=GridPoint, levels=LevelGrids)
    cdef _add(self, CapturedEntity captured)
    @cython.locals(point=GridPoint, member=CapturedEntity)
    cdef _remove(self, CapturedEntity captured)
    cdef _file(self, CapturedEntity captured, list keys)
    cdef _read_references(self, CapturedEntity captured)


cdef list _refile(dict index, CapturedEntity captured, list old, list new)
