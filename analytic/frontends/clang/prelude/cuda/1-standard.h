// For: numeric_limits|\bstd::(is_[a-z_]+\s*<|enable_if|conditional|decay|remove_(cv|ref|const|poi)|make_(un)?signed|aligned_storage|integral_constant|(true|false)_type|common_type|declval|underlying)
#include <limits>
#include <type_traits>
template <> struct std::numeric_limits<half> : std::numeric_limits<float> {};
template <> struct std::numeric_limits<nv_bfloat16> : std::numeric_limits<float> {};
