// For: \bcuda::(std::)?atomic
#pragma clang force_cuda_host_device begin
namespace cuda {
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
enum memory_order { memory_order_relaxed, memory_order_consume, memory_order_acquire, memory_order_release, memory_order_acq_rel, memory_order_seq_cst };
#define __KC_FETCH(name, f) template <class... A> T name(T v, A...) const { return atomic##f(at(), v); }
#define __KC_ATOMIC_METHODS \
  __KC_FETCH(fetch_add, Add) __KC_FETCH(fetch_sub, Sub) __KC_FETCH(fetch_min, Min) __KC_FETCH(fetch_max, Max) \
  __KC_FETCH(fetch_and, And) __KC_FETCH(fetch_or, Or) __KC_FETCH(fetch_xor, Xor) __KC_FETCH(exchange, Exch) \
  T operator+=(T v) const { return fetch_add(v) + v; } \
  T operator-=(T v) const { return fetch_sub(v) - v; } \
  T operator++(int) const { return fetch_add(1); } \
  T operator++() const { return fetch_add(1) + 1; } \
  template <class... A> T load(A...) const { return *(volatile T *)at(); } \
  template <class... A> void store(T v, A...) const { *(volatile T *)at() = v; } \
  template <class... A> bool compare_exchange_strong(T &old, T v, A...) const { T seen = old; return seen == (old = atomicCAS(at(), old, v)); } \
  template <class... A> bool compare_exchange_weak(T &old, T v, A...) const { return compare_exchange_strong(old, v); }
template <class T, thread_scope = thread_scope_system> struct atomic {
  T value;
  T *at() const { return (T *)&value; }
  __KC_ATOMIC_METHODS
};
template <class T, thread_scope = thread_scope_system> struct atomic_ref {
  T *address;
  atomic_ref(T &value) : address(&value) {}
  T *at() const { return address; }
  __KC_ATOMIC_METHODS
};
template <class... A> void atomic_thread_fence(A...) { __threadfence(); }
namespace std {
using cuda::atomic, cuda::atomic_ref, cuda::memory_order, cuda::memory_order_relaxed, cuda::memory_order_acquire,
    cuda::memory_order_release, cuda::memory_order_acq_rel, cuda::memory_order_seq_cst;
}
}
#pragma clang force_cuda_host_device end
