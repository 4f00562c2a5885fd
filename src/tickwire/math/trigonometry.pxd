cimport cython

cdef double _RIGHT_HIGH, _RIGHT_MIDDLE, _RIGHT_LOW, _PI, _HALF_PI, _HALF_PI_REST, _LARGE
cdef double[9] _SINE, _COSINE, _ARCTANGENT, _EIGHTHS


@cython.locals(count=int, quadrant=int, square=double, series=double, value=double, n=int)
cdef double _turned(double x, int right_angles) except? -2

cpdef double sin(double x) except? -2
cpdef double cos(double x) except? -2
cpdef double tan(double x) except? -2

@cython.locals(eighths=int, series=double, n=int)
cdef double _up_to_one(double x) except? -2

@cython.locals(across=double, up=double, angle=double)
cpdef double atan2(double y, double x) except? -4
cpdef double atan(double x) except? -4
cpdef double asin(double x) except? -4
cpdef double acos(double x) except? -4
