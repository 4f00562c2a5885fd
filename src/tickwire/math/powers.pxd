cimport cython

cdef double _LN2_HIGH, _LN2_LOW, _SPLITTER, _ROOT_HALF
cdef double[14] _EXPONENTIAL, _LOGARITHM


@cython.locals(a_high=double, b_high=double, a_low=double, b_low=double)
cdef double _product_rest(double a, double b) noexcept

@cython.locals(part=double)
cdef double _sum_rest(double a, double b) noexcept

@cython.locals(series=double, n=int)
cdef double _minus_one(double x) noexcept

@cython.locals(twos=int)
cdef double _exp(double x, double rest) except? -1

cpdef double exp(double x) except? -1

@cython.locals(
    mantissa=double, twos=int, ratio=double, missed=double, rest=double, series=double, n=int,
    high=double, low=double,
)
cdef tuple _log(double x)

@cython.locals(high=double, low=double, _=int)
cdef double _whole_power(double x, int count) noexcept
