// <math.h> and <cmath>. The compilers have the functions built in, and lack the constants.
#pragma once
#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#endif
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_PI 3.141592653589793
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.3183098861837907
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 (M_SQRT2 / 2)
#define TENON_IN_STD_(a, b, c, d) \
  namespace std {                 \
  using ::a;                      \
  using ::b;                      \
  using ::c;                      \
  using ::d;                      \
  }
TENON_IN_STD_(abs, fabs, fmin, fmax)
TENON_IN_STD_(fma, fmod, copysign, hypot)
TENON_IN_STD_(floor, ceil, round, trunc)
TENON_IN_STD_(rint, nearbyint, ldexp, frexp)
TENON_IN_STD_(sqrt, cbrt, pow, erf)
TENON_IN_STD_(exp, exp2, expm1, erfc)
TENON_IN_STD_(log, log2, log10, log1p)
TENON_IN_STD_(sin, cos, tan, atan2)
TENON_IN_STD_(asin, acos, atan, lgamma)
TENON_IN_STD_(sinh, cosh, tanh, tgamma)
TENON_IN_STD_(isnan, isinf, isfinite, signbit)
#undef TENON_IN_STD_
