/* All that the stand-in for RCCL asks of HIP, answered as on an MI300. */
__attribute__((visibility("default"))) int hipDeviceComputeCapability(int* major, int* minor, int device) {
  *major = 9;
  *minor = 4;
  return device;
}
