cimport cython

from tickwire.game cimport handles
from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.entity_feed cimport EntityFeed
from tickwire.game.spatial_grid cimport GridObserver

cdef i64 _NEVER
cdef double _NEAR, _AGEING, _ARRIVING, _REPEATING


@cython.locals(
    feed=EntityFeed, due=list, squares=list, mean=double, square=double, gain=double, waited=double,
    index=Py_ssize_t,
)
cpdef pick(list feeds, double room, list observers, i64 tick, double dt)

@cython.locals(nearest=double, observer=GridObserver, dx=double, dy=double, dz=double, square=double)
cdef double _squared_distance(CapturedEntity source, list observers) except -1
