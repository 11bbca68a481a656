// Launches a kernel whose number of blocks tells a test which line it came from.

#ifdef __cplusplus
extern "C" {
#endif

void gpu_launch(unsigned blocks);

#ifdef __cplusplus
}
#endif
