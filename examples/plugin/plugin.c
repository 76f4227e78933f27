/* The least that a vendor implements: memory, copies and streams. This device is made of malloc and memcpy; put your
 * runtime's calls in their place. docs/vendors.md tells what to add for speed. */
#include <hetccl/plugin.h>
#include <stdlib.h>
#include <string.h>

struct hetcclDevice {
  int index;
};

static hetcclStatus countDevices(int* count) {
  *count = 1;
  return NULL;
}

static hetcclStatus openDevice(int index, const char* gates, hetcclDevice** device, hetcclDeviceInfo* info) {
  (void)gates;
  *device = malloc(sizeof **device);
  if (!*device) return "out of memory";
  (*device)->index = index;
  *info = (hetcclDeviceInfo){.model = "example accelerator"};
  return NULL;
}

static void closeDevice(hetcclDevice* device) { free(device); }

static hetcclStatus allocate(hetcclDevice* device, size_t bytes, void** memory) {
  (void)device;
  if (bytes > (size_t)16 << 30) return "this device has 16 GiB";
  *memory = malloc(bytes);
  return *memory ? NULL : "out of memory";
}

static hetcclStatus release(hetcclDevice* device, void* memory) {
  (void)device;
  free(memory);
  return NULL;
}

/* A copy that has ended when it returns is in stream order, and leaves every stream idle. */
static hetcclStatus copy(hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
  (void)device, (void)stream;
  memcpy(to, from, bytes); /* NOLINT(clang-analyzer-security.*): glibc has no memcpy_s. */
  return NULL;
}

static hetcclStatus queryStream(hetcclDevice* device, hetcclStream_t stream, int* idle) {
  (void)device, (void)stream;
  *idle = 1;
  return NULL;
}

static hetcclStatus createStream(hetcclDevice* device, hetcclStream_t* stream) { return allocate(device, 1, stream); }

const hetcclPlugin* hetcclGetPlugin(void) {
  static const hetcclPlugin plugin = {
      .version = HETCCL_PLUGIN_VERSION,
      .name = "example",
      .countDevices = countDevices,
      .open = openDevice,
      .close = closeDevice,
      .allocate = allocate,
      .free = release,
      .copy = copy,
      .createStream = createStream,
      .destroyStream = release,
      .queryStream = queryStream,
  };
  return &plugin;
}
