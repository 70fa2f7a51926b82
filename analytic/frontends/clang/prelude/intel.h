// What Intel's FPGA SDK adds to OpenCL. A channel is a variable that __kc_fifo marks.
#define ALTERA_CL 1
#define INTELFPGA_CL 1
#define num_simd_work_items(n) annotate("intel.num_simd_work_items", n)
#define num_compute_units(...) annotate("intel.num_compute_units", __VA_ARGS__)
#define numbanks(n) annotate("intel.numbanks", n)
int __kc_pragma(__constant char *text);
int __kc_option(long value);
void __kc_fifo(__global void *channel);
#define read_channel_intel(c) (__kc_fifo(&(c)), (c))
#define write_channel_intel(c, x) (__kc_fifo(&(c)), (void)((c) = (x)))
#define read_channel_nb_intel(c, valid) (*(valid) = true, read_channel_intel(c))
#define write_channel_nb_intel(c, x) (write_channel_intel(c, x), true)
#define read_channel_altera read_channel_intel
#define write_channel_altera write_channel_intel
#define read_channel_nb_altera read_channel_nb_intel
#define write_channel_nb_altera write_channel_nb_intel
#define CLK_CHANNEL_MEM_FENCE 4
#define __fpga_reg(x) (x)
