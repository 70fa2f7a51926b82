// For: \b(cu|hip)rand(State|_uniform|_normal|_init)
// A draw is priced in builtins.py. A state has its real size, since kernels load and store it.
#pragma clang force_cuda_host_device begin
typedef struct __align__(8) curandStateXORWOW { uint words[12]; } curandStateXORWOW_t, curandState, curandState_t, hiprandState, hiprandState_t;
typedef struct __align__(16) curandStatePhilox4_32_10 { uint words[16]; } curandStatePhilox4_32_10_t;
typedef struct __align__(8) curandStateMRG32k3a { uint words[12]; } curandStateMRG32k3a_t;
uint __kc_draw(uint);
void __kc_note_seeding();
template <class S> void curand_init(unsigned long long seed, unsigned long long sequence, unsigned long long, S *s) {
  if (sizeof(S) < 64) __kc_note_seeding();
  for (int i = 0; i < 6; i++) s->words[i] = seed + sequence + i;
}
template <class S> uint curand(S *s) { return s->words[0] = __kc_draw(s->words[0]); }
template <class S> uint4 curand4(S *s) { return {curand(s), curand(s), curand(s), curand(s)}; }
template <class S> float curand_uniform(S *s) { return curand(s) * 2.3283064e-10f + 1.1641532e-10f; }
template <class S> double curand_uniform_double(S *s) { return (curand(s) ^ curand(s)) * 2.3283064e-10 + 1e-16; }
template <class S> float4 curand_uniform4(S *s) { return {curand_uniform(s), curand_uniform(s), curand_uniform(s), curand_uniform(s)}; }
// Two normal numbers share a root and a logarithm, which the cheaper intrinsics stand for.
template <class S> float curand_normal(S *s) { float u = curand_uniform(s); return sqrtf(-2 * __logf(u)) * __sinf(u); }
template <class S> double curand_normal_double(S *s) { double u = curand_uniform_double(s); return sqrt(-2 * log(u)); }
template <class S> float2 curand_normal2(S *s) { return {curand_normal(s), curand_normal(s)}; }
template <class S> float4 curand_normal4(S *s) { return {curand_normal(s), curand_normal(s), curand_normal(s), curand_normal(s)}; }
template <class S> float curand_log_normal(S *s, float mean, float deviation) { return expf(mean + deviation * curand_normal(s)); }
#define hiprand_init curand_init
#define hiprand_uniform curand_uniform
#define hiprand_normal curand_normal
#pragma clang force_cuda_host_device end
