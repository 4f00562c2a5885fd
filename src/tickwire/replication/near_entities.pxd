cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.game.counters cimport PlayerStatus
from tickwire.game.spatial_grid cimport GridObserver
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.feed_table cimport FeedTable
from tickwire.replication.interest_index cimport InterestIndex, InterestPlan
from tickwire.replication.viewpoints cimport Viewpoint, move_observers

cdef i64 NEVER


@cython.final
cdef class NearEntities:
    cdef ClientFeeds _feeds
    cdef InterestIndex _index
    cdef PlayerStatus _status
    cdef object _id
    cdef list _observers
    cdef dict _last
    cdef double _dt, _least_radius
    @cython.locals(found=list, captured=CapturedEntity, feed="Feed*", table=FeedTable)
    cdef look(self)
    @cython.locals(capture=Capture, last=dict, ahead=double, captured=CapturedEntity)
    cdef list _places(self)
    @cython.locals(dx=double, dy=double, dz=double, radii=double, far=double, count=i64, at=i64)
    cdef list _way_ahead(self, Viewpoint before, Viewpoint now, double steps)
    @cython.locals(plan=InterestPlan, observer=GridObserver)
    cdef bint _is_near(self, CapturedEntity captured, bint was_near) except -1
