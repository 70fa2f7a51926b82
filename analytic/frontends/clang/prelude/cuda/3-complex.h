// For: \b(thrust|cuda::std)::complex\b
#pragma clang force_cuda_host_device begin
namespace thrust {
#define __KC_ASSIGNING(op) template <class U> complex &operator op##=(U b) { return *this = *this op b; }
template <class T> struct __align__(2 * sizeof(T)) complex {
  typedef T value_type;
  T x, y;
  complex() = default;
  complex(T x, T y = 0) : x(x), y(y) {}
  template <class U> complex(complex<U> z) : x(z.x), y(z.y) {}
  T real() const { return x; }
  T imag() const { return y; }
  void real(T v) { x = v; }
  void imag(T v) { y = v; }
  complex operator-() const { return {-x, -y}; }
  friend complex operator+(complex a, complex b) { return {a.x + b.x, a.y + b.y}; }
  friend complex operator-(complex a, complex b) { return {a.x - b.x, a.y - b.y}; }
  friend complex operator*(complex a, complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
  friend complex operator*(complex a, T b) { return {a.x * b, a.y * b}; }
  friend complex operator*(T b, complex a) { return a * b; }
  friend complex operator/(complex a, T b) { return {a.x / b, a.y / b}; }
  friend complex operator/(complex a, complex b) { return a * complex(b.x, -b.y) / (b.x * b.x + b.y * b.y); }
  friend bool operator==(complex a, complex b) { return a.x == b.x && a.y == b.y; }
  __KC_ASSIGNING(+) __KC_ASSIGNING(-) __KC_ASSIGNING(*) __KC_ASSIGNING(/)
};
template <class T> T norm(complex<T> z) { return z.x * z.x + z.y * z.y; }
template <class T> T abs(complex<T> z) { return ::hypot(z.x, z.y); }
template <class T> T arg(complex<T> z) { return ::atan2(z.y, z.x); }
template <class T> complex<T> conj(complex<T> z) { return {z.x, -z.y}; }
template <class T> complex<T> polar(T r, T angle) { return {r * ::cos(angle), r * ::sin(angle)}; }
template <class T> complex<T> exp(complex<T> z) { return polar<T>(::exp(z.x), z.y); }
template <class T> complex<T> log(complex<T> z) { return {::log(abs(z)), arg(z)}; }
template <class T> complex<T> sqrt(complex<T> z) { return polar<T>(::sqrt(abs(z)), arg(z) / 2); }
}
namespace cuda::std {
using thrust::complex, thrust::norm, thrust::abs, thrust::arg, thrust::conj, thrust::polar, thrust::exp;
}
#pragma clang force_cuda_host_device end
