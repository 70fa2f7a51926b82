// For: \b__v[a-z]+[24]\b
#pragma clang force_cuda_host_device begin
#define __KC_SIMD(name) uint __v##name##2(uint, uint = 0), __v##name##4(uint, uint = 0);
__KC_EACH(__KC_SIMD, abs, absdiffs, absdiffu, absss, add, addss)
__KC_EACH(__KC_SIMD, addus, avgs, avgu, cmpeq, cmpges, cmpgeu)
__KC_EACH(__KC_SIMD, cmpgts, cmpgtu, cmples, cmpleu, cmplts, cmpltu)
__KC_EACH(__KC_SIMD, cmpne, haddu, maxs, maxu, mins, minu)
__KC_EACH(__KC_SIMD, neg, negss, sads, sadu, seteq, setges)
__KC_EACH(__KC_SIMD, setgeu, setgts, setgtu, setles, setleu, setlts)
__KC_SIMD(setltu) __KC_SIMD(setne) __KC_SIMD(sub) __KC_SIMD(subss) __KC_SIMD(subus)
#pragma clang force_cuda_host_device end
