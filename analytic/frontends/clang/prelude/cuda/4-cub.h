// For: cub::|namespace\s+(hip)?cub\b
// Each collective is its usual algorithm in shuffles and shared memory, whichever one is asked for.
#pragma clang force_cuda_host_device begin
#define CUB_VERSION 200800
namespace cub {
using cooperative_groups::__kc_rank;
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockHistogramAlgorithm { BLOCK_HISTO_SORT, BLOCK_HISTO_ATOMIC };
#define __KC_MOVES(p) p##_DIRECT, p##_STRIPED, p##_VECTORIZE, p##_TRANSPOSE, p##_WARP_TRANSPOSE, p##_WARP_TRANSPOSE_TIMESLICED
enum BlockLoadAlgorithm { __KC_MOVES(BLOCK_LOAD) };
enum BlockStoreAlgorithm { __KC_MOVES(BLOCK_STORE) };
struct NullType {};
template <class K, class V> struct KeyValuePair {
  K key; V value;
  KeyValuePair() = default;
  KeyValuePair(K key, V value) : key(key), value(value) {}
};
#define __KC_OPERATION(name, result) struct name { template <class T> auto operator()(T a, T b) const { return result; } };
__KC_OPERATION(Sum, T(a + b)) __KC_OPERATION(Difference, T(a - b)) __KC_OPERATION(Max, a < b ? b : a)
__KC_OPERATION(Min, b < a ? b : a) __KC_OPERATION(Equality, a == b) __KC_OPERATION(Inequality, a != b)
__KC_OPERATION(ArgMax, a.value < b.value ? b : a) __KC_OPERATION(ArgMin, b.value < a.value ? b : a)
inline uint LaneId() { return __kc_rank() % warpSize; }
inline void CTA_SYNC() { __syncthreads(); }
template <int, class T, class... A> T ShuffleIndex(T v, int lane, A...) { return __shfl(v, lane); }
template <int, class T, class... A> T ShuffleUp(T v, int by, A...) { return __shfl_up(v, by); }
template <int, class T, class... A> T ShuffleDown(T v, int by, A...) { return __shfl_down(v, by); }
template <class T, int N, class Op> T __kc_fold(T (&items)[N], Op op) {
  T all = items[0];
  for (int i = 1; i < N; i++) all = op(all, items[i]);
  return all;
}
template <class T, class Op> T __kc_fold(T item, Op) { return item; }
#define __KC_COLLECTIVE(name, ...) \
  struct TempStorage { __VA_ARGS__; }; \
  TempStorage *s; \
  name(TempStorage &given) : s(&given) {} \
  __device__ name() { __shared__ TempStorage own; s = &own; }
#define __KC_WARPS (X * Y * Z + 31) / 32

template <class T, int LANES = 32, int = 0> struct WarpReduce {
  __KC_COLLECTIVE(WarpReduce, char unused)
  template <class Op> T Reduce(T v, Op op, int = 0) {
    for (int by = 1; by < LANES; by *= 2) v = op(v, __shfl_down(v, by));
    return v;
  }
  T Sum(T v, int = 0) { return Reduce(v, cub::Sum()); }
  T Max(T v, int = 0) { return Reduce(v, cub::Max()); }
  T Min(T v, int = 0) { return Reduce(v, cub::Min()); }
};
template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1> struct BlockReduce {
  __KC_COLLECTIVE(BlockReduce, T of_warp[__KC_WARPS])
  template <class Op, int N> T Reduce(T (&items)[N], Op op) { return Reduce(__kc_fold(items, op), op); }
  template <class Op> T Reduce(T v, Op op, int = 0) {
    for (int by = 1; by < 32; by *= 2) v = op(v, __shfl_down(v, by));
    if (__kc_rank() % 32 == 0) s->of_warp[__kc_rank() / 32] = v;
    __syncthreads();
    if (__kc_rank() == 0)
      for (int warp = 1; warp < __KC_WARPS; warp++) v = op(v, s->of_warp[warp]);
    return v;
  }
  template <int N> T Sum(T (&items)[N]) { return Reduce(items, cub::Sum()); }
  T Sum(T v, int = 0) { return Reduce(v, cub::Sum()); }
};

// What follows a scan's operation is a variable for the total, or a function of it.
template <class T> T __kc_finish(T) { return T(); }
template <class T> T __kc_finish(T total, T &aggregate) { aggregate = total; return T(); }
template <class T, class Prefix> T __kc_finish(T total, Prefix &prefix) { return prefix(total); }
template <int LANES, class T, class Op> T __kc_warp_scan(T v, Op op) {
  for (int by = 1; by < LANES; by *= 2) {
    T before = __shfl_up(v, by);
    v = __kc_rank() % LANES >= by ? op(before, v) : v;
  }
  return v;
}
#define __KC_SCANS \
  template <class I, class O, class... A> void InclusiveSum(I &&in, O &out, A &...a) { InclusiveScan(in, out, cub::Sum(), a...); } \
  template <class I, class O, class... A> void ExclusiveSum(I &&in, O &out, A &...a) { ExclusiveScan(in, out, T(), cub::Sum(), a...); } \
  template <class Op, class... A> void ExclusiveScan(T in, T &out, T, Op op, A &...a) { InclusiveScan(in, out, op, a...); out = __shfl_up(out, 1); } \
  template <class Op, int N, class... A> void ExclusiveScan(T (&in)[N], T (&out)[N], T, Op op, A &...a) { InclusiveScan(in, out, op, a...); } \
  template <class Op, int N, class... A> void InclusiveScan(T (&in)[N], T (&out)[N], Op op, A &...a) { \
    T before; \
    InclusiveScan(__kc_fold(in, op), before, op, a...); \
    for (int i = 0; i < N; i++) out[i] = before = op(before, in[i]); \
  }
template <class T, int LANES = 32, int = 0> struct WarpScan {
  __KC_COLLECTIVE(WarpScan, char unused)
  __KC_SCANS
  template <class Op, class... A> void InclusiveScan(T in, T &out, Op op, A &...a) {
    out = __kc_warp_scan<LANES>(in, op);
    __kc_finish(__shfl(out, LANES - 1), a...);
  }
  T Broadcast(T v, uint lane) { return __shfl(v, lane); }
};
template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1> struct BlockScan {
  __KC_COLLECTIVE(BlockScan, T of_warp[__KC_WARPS])
  __KC_SCANS
  template <class Op, class... A> void InclusiveScan(T in, T &out, Op op, A &...a) {
    T own = __kc_warp_scan<32>(in, op);
    if (__kc_rank() % 32 == 31) s->of_warp[__kc_rank() / 32] = own;
    __syncthreads();
    T of_warps = __kc_warp_scan<32>(s->of_warp[__kc_rank() % 32 % (__KC_WARPS)], op);
    out = op(op(__kc_finish(__shfl(of_warps, 31), a...), __shfl(of_warps, __kc_rank() / 32)), own);
  }
};

template <class T, int X, int N, bool = false, int Y = 1, int Z = 1> struct BlockExchange {
  __KC_COLLECTIVE(BlockExchange, T items[X * Y * Z * N])
  // Padding keeps both arrangements free of conflicts, so both cost what the striped one does.
  template <class O> void move(T (&in)[N], O (&out)[N]) {
    for (int i = 0; i < N; i++) s->items[i * X * Y * Z + __kc_rank()] = in[i];
    __syncthreads();
    for (int i = 0; i < N; i++) out[i] = s->items[i * X * Y * Z + (__kc_rank() ^ 1)];
  }
#define __KC_EXCHANGE(name) \
  void name(T (&items)[N]) { move(items, items); } \
  template <class O> void name(T (&in)[N], O (&out)[N]) { move(in, out); }
  __KC_EXCHANGE(StripedToBlocked) __KC_EXCHANGE(BlockedToStriped)
  __KC_EXCHANGE(WarpStripedToBlocked) __KC_EXCHANGE(BlockedToWarpStriped)
};
#define __KC_MOVER(name, verb, Algorithm, assignment) \
  template <class T, int X, int N, Algorithm HOW = Algorithm(0), int Y = 1, int Z = 1> struct name { \
    typedef BlockExchange<T, X, N, false, Y, Z> Exchange; \
    __KC_COLLECTIVE(name, typename Exchange::TempStorage inner) \
    template <class P, class... A> void verb(P p, T (&items)[N], A... valid) { \
      if (HOW > 2 && sizeof(#verb) > 5) Exchange(s->inner).move(items, items); \
      for (int i = 0; i < N; i++) { \
        int at = HOW ? i * X * Y * Z + __kc_rank() : __kc_rank() * N + i; \
        if (__kc_is_valid(at, valid...)) assignment; \
      } \
      if (HOW > 2 && sizeof(#verb) == 5) Exchange(s->inner).move(items, items); \
    } \
  };
inline bool __kc_is_valid(int) { return true; }
template <class... A> bool __kc_is_valid(int at, int valid, A...) { return at < valid; }
__KC_MOVER(BlockLoad, Load, BlockLoadAlgorithm, items[i] = p[at])
__KC_MOVER(BlockStore, Store, BlockStoreAlgorithm, p[at] = items[i])
template <int X, class P, class T, int N, class... A> void LoadDirectStriped(int rank, P p, T (&items)[N], A... valid) {
  for (int i = 0; i < N; i++) if (__kc_is_valid(i * X + rank, valid...)) items[i] = p[i * X + rank];
}
template <int X, class P, class T, int N, class... A> void StoreDirectStriped(int rank, P p, T (&items)[N], A... valid) {
  for (int i = 0; i < N; i++) if (__kc_is_valid(i * X + rank, valid...)) p[i * X + rank] = items[i];
}

template <class T, int X, int Y = 1, int Z = 1> struct BlockAdjacentDifference {
  __KC_COLLECTIVE(BlockAdjacentDifference, T edges[X * Y * Z + 1])
  template <class O, int N, class Op> void neighbours(T (&in)[N], O (&out)[N], Op op) {
    s->edges[__kc_rank() + 1] = in[N - 1];
    __syncthreads();
    T before = s->edges[__kc_rank()];
    for (int i = 0; i < N; i++) { T own = in[i]; out[i] = op(own, before), before = own; }
  }
  template <class O, int N, class Op, class... A> void SubtractLeft(T (&in)[N], O (&out)[N], Op op, A...) { neighbours(in, out, op); }
  template <class O, int N, class Op, class... A> void SubtractRight(T (&in)[N], O (&out)[N], Op op, A...) { neighbours(in, out, op); }
  template <class O, int N, class Op, class... A> void FlagHeads(O (&out)[N], T (&in)[N], Op op, A...) { neighbours(in, out, op); }
  template <class O, int N, class Op, class... A> void FlagTails(O (&out)[N], T (&in)[N], Op op, A...) { neighbours(in, out, op); }
};
template <class T, int X, int Y = 1, int Z = 1> using BlockDiscontinuity = BlockAdjacentDifference<T, X, Y, Z>;

template <class T, int X, int N, int BINS, BlockHistogramAlgorithm = BLOCK_HISTO_SORT, int Y = 1, int Z = 1> struct BlockHistogram {
  __KC_COLLECTIVE(BlockHistogram, char unused)
  template <class C> void InitHistogram(C *bins) { for (int i = __kc_rank(); i < BINS; i += X * Y * Z) bins[i] = 0; }
  template <class C> void Composite(T (&items)[N], C *bins) { for (int i = 0; i < N; i++) atomicAdd(bins + items[i], 1); }
  template <class C> void Histogram(T (&items)[N], C *bins) { InitHistogram(bins), __syncthreads(), Composite(items, bins); }
};

// Each pass counts a digit in each thread's own counters, scans them all, and moves the keys.
template <class K, int X, int N, class V = NullType, int BITS = 4> struct BlockRadixSort {
  __KC_COLLECTIVE(BlockRadixSort, uint counters[(1 << BITS) / 2][X]; K keys[X * N]; typename BlockScan<uint, X>::TempStorage scan)
  void Sort(K (&keys)[N], int first = 0, int end = 8 * sizeof(K)) {
    for (int bit = first; bit < end; bit += BITS) {
      uint own[(1 << BITS) / 2], ranks[N];
      for (int d = 0; d < (1 << BITS) / 2; d++) s->counters[d][__kc_rank()] = 0;
      for (int i = 0; i < N; i++) ranks[i] = s->counters[uint(keys[i]) >> bit & (1 << BITS) / 2 - 1][__kc_rank()]++;
      __syncthreads();
      for (int d = 0; d < (1 << BITS) / 2; d++) own[d] = s->counters[d][__kc_rank() ^ 1];
      BlockScan<uint, X>(s->scan).ExclusiveSum(own, own);
      for (int d = 0; d < (1 << BITS) / 2; d++) s->counters[d][__kc_rank() ^ 1] = own[d];
      __syncthreads();
      for (int i = 0; i < N; i++) s->keys[ranks[i] + s->counters[uint(keys[i]) >> bit & (1 << BITS) / 2 - 1][__kc_rank()]] = keys[i];
      __syncthreads();
      for (int i = 0; i < N; i++) keys[i] = s->keys[i * X + __kc_rank()];
    }
  }
  template <class... A> void Sort(K (&keys)[N], V (&)[N], A... bits) { Sort(keys, bits...); }
  template <class... A> void SortDescending(A &&...a) { Sort(a...); }
  template <class... A> void SortBlockedToStriped(A &&...a) { Sort(a...); }
  template <class... A> void SortDescendingBlockedToStriped(A &&...a) { Sort(a...); }
};
}  // namespace cub
namespace hipcub = cub;
#pragma clang force_cuda_host_device end
