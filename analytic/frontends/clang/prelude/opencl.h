// Clang declares OpenCL's built-in functions itself. These make visible what libclang hides.
#define reqd_work_group_size(...) annotate("reqd_work_group_size", __VA_ARGS__)
#define __builtin_astype(x, T) (((union { __typeof_unqual__(x) from; T to; }){x}).to)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
int __kc_unroll(int factor);
