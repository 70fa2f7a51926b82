// Stands in for the C library and for AMD's HLS headers. The types have the cost of the real ones,
// not their rounding: a fixed-point number is an integer.
#define __SYNTHESIS__ 1
#define __VITIS_HLS__ 1
#define assert(...) ((void)0)
#define M_PI 3.14159265358979323846
#define INFINITY __builtin_inff()
#include <float.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
int __kc_unroll(int factor);
int __kc_pragma(const char *text);
int __kc_option(long value);
void __kc_fifo(const void *stream);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
int printf(const char *format, ...);
int abs(int);

#define __KC_UNARY(F) F(sqrt) F(rsqrt) F(fabs) F(exp) F(exp2) F(log) F(log2) F(log10) F(sin) F(cos) \
  F(tan) F(tanh) F(asin) F(acos) F(atan) F(erf) F(floor) F(ceil) F(round) F(trunc) F(rint)
#define __KC_BINARY(F) F(pow) F(fmin) F(fmax) F(fmod) F(atan2) F(hypot) F(copysign)
#define __KC_F(name) name##f
#define __KC_ONE(name) double name(double); float __KC_F(name)(float);
#define __KC_TWO(name) double name(double, double); float __KC_F(name)(float, float);
__KC_UNARY(__KC_ONE)
__KC_BINARY(__KC_TWO)

#ifdef __cplusplus
#define __KC_OVERLOAD_ONE(name) float name(float); double name(int);
#define __KC_OVERLOAD_TWO(name) float name(float, float); double name(double, int);
#define __KC_USING(name) using ::name; using ::__KC_F(name);
__KC_UNARY(__KC_OVERLOAD_ONE)
__KC_BINARY(__KC_OVERLOAD_TWO)
float abs(float);
double abs(double);
namespace std {
__KC_UNARY(__KC_USING) __KC_BINARY(__KC_USING)
using ::abs; using ::memcpy; using ::memset; using ::size_t;
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> void swap(T &a, T &b) { T c = a; a = b; b = c; }
}

template <bool Wide> struct __kc_word { typedef int type; };
template <> struct __kc_word<true> { typedef long type; };

template <class T> struct __kc_bits {
  T *word;
  int high, low;
  operator T() const { return (*word >> low) & ((2L << ((high - low) & 31)) - 1); }
  void operator=(T bits) const { *word = *word | (bits << (low & 31)); }
  void operator=(const __kc_bits &bits) const { *this = (T)bits; }
  int to_int() const { return (T)*this; }
  int to_uint() const { return (T)*this; }
};

#define __KC_UPDATE(Name, op) \
  template <class U> Name &operator op##=(const U &x) { v = v op Name(x).v; return *this; }
#define __KC_NUMBER(Name, scale)                                                        \
  typedef typename __kc_word<(W > 32)>::type T;                                         \
  T v;                                                                                  \
  static const int width = W;                                                           \
  Name() {}                                                                             \
  Name(float x) : v((T)(x * (scale))) {}                                                \
  Name(double x) : v((T)(x * (scale))) {}                                               \
  template <class U> Name(const U &x) : v((T)x) {}                                      \
  operator T() const { return v; }                                                      \
  __KC_UPDATE(Name, +) __KC_UPDATE(Name, -) __KC_UPDATE(Name, *) __KC_UPDATE(Name, /)   \
  __KC_UPDATE(Name, %) __KC_UPDATE(Name, &) __KC_UPDATE(Name, |) __KC_UPDATE(Name, ^)   \
  __KC_UPDATE(Name, <<) __KC_UPDATE(Name, >>)                                           \
  Name &operator++() { v = v + 1; return *this; }                                       \
  Name &operator--() { v = v - 1; return *this; }                                       \
  T operator++(int) { return v++; }                                                     \
  T operator--(int) { return v--; }                                                     \
  __kc_bits<T> range(int high = W - 1, int low = 0) const { return {(T *)&v, high, low}; } \
  __kc_bits<T> operator()(int high, int low) const { return range(high, low); }         \
  __kc_bits<T> operator[](int bit) const { return range(bit, bit); }                    \
  int length() const { return W; }                                                      \
  int to_int() const { return v; }                                                      \
  unsigned to_uint() const { return v; }                                                \
  long to_long() const { return v; }                                                    \
  long to_int64() const { return v; }                                                   \
  unsigned long to_uint64() const { return v; }                                         \
  float to_float() const { return v; }                                                  \
  double to_double() const { return v; }

enum ap_q_mode { AP_RND, AP_RND_ZERO, AP_RND_MIN_INF, AP_RND_INF, AP_RND_CONV, AP_TRN, AP_TRN_ZERO };
enum ap_o_mode { AP_SAT, AP_SAT_ZERO, AP_SAT_SYM, AP_WRAP, AP_WRAP_SM };
template <int W> struct ap_int { __KC_NUMBER(ap_int, 1) };
template <int W> struct ap_uint { __KC_NUMBER(ap_uint, 1) };
template <int W, int I, ap_q_mode Q = AP_TRN, ap_o_mode O = AP_WRAP, int N = 0>
struct ap_fixed { __KC_NUMBER(ap_fixed, 1021) };
template <int W, int I, ap_q_mode Q = AP_TRN, ap_o_mode O = AP_WRAP, int N = 0>
struct ap_ufixed { __KC_NUMBER(ap_ufixed, 1021) };
template <int W, int U, int I, int D> struct ap_axis { ap_int<W> data; int keep, strb, user, last, id, dest; };
template <int W, int U, int I, int D> struct ap_axiu { ap_uint<W> data; int keep, strb, user, last, id, dest; };

namespace hls {
using namespace std;
template <class T, int Depth = 0> struct stream {
  T slot;
  stream() {}
  stream(const char *) {}
  T read() { __kc_fifo(this); return slot; }
  void read(T &x) { x = read(); }
  bool read_nb(T &x) { x = read(); return true; }
  void write(const T &x) { __kc_fifo(this); slot = x; }
  bool write_nb(const T &x) { write(x); return true; }
  void operator>>(T &x) { x = read(); }
  void operator<<(const T &x) { write(x); }
  // In a steady state a stream has data and room.
  bool empty() const { return false; }
  bool full() const { return false; }
};
template <class T, size_t N> struct vector {
  T lanes[N];
  T &operator[](size_t i) { return lanes[i]; }
  const T &operator[](size_t i) const { return lanes[i]; }
};
}
#endif
