/* A simulated CUDA driver. It runs no machine code: a launch queues attention on the CPU, which
   only a whole-device synchronisation carries out, and which takes at least DELAY_US. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { D = 16, DELAY_US = 2000 };
static _Float16 *q, *k, *v, *out;
static int heads, pending;

int cuInit(unsigned flags) { return flags; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &heads; return device; }
int cuCtxSetCurrent(void *context) { return context != &heads; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? 9 : 0;
    return device;
}
int cuModuleLoadData(void **module, const char *image) { return memcmp(image, "\177ELF", 4); }
int cuModuleGetFunction(void **function, void *module, const char *name) {
    return strcmp(name, "attention");
}
int cuModuleUnload(void *module) { return 0; }
int cuFuncSetAttribute(void *function, int which, int bytes) { return which != 8; }
int cuMemAlloc_v2(void **memory, size_t size) { return !(*memory = malloc(size)); }
int cuMemFree_v2(void *memory) { free(memory); return 0; }
int cuMemsetD8_v2(void *to, unsigned char byte, size_t size) { return !memset(to, byte, size); }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }
int cuGetErrorString(int status, const char **text) { *text = "invalid argument"; return 0; }

int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                   _Float16 ***arguments, void **extra) {
    if (!x || !y || z != 1 || threads != 128 || block_y != 1 || block_z != 1 || extra) return 1;
    q = *arguments[0], k = *arguments[1], v = *arguments[2], out = *arguments[3];
    heads = y, pending = 1;
    return *arguments[4] || *arguments[5];
}

int cuCtxSynchronize(void) {
    if (!pending) return 0;
    pending = 0;
    usleep(DELAY_US);
    int rows = (k - q) / D, n = rows / heads;
    for (int i = 0; i < rows && (q[0] || q[1]); i++) {
        double total = 0, sums[D] = {0};
        for (int j = i - i % n; j <= i; j++) {
            double dot = 0;
            for (int x = 0; x < D; x++) dot += (double)q[i * D + x] * k[j * D + x];
            double weight = exp(dot / sqrt(D));
            total += weight;
            for (int x = 0; x < D; x++) sums[x] += weight * v[j * D + x];
        }
        for (int x = 0; x < D; x++) out[i * D + x] = sums[x] / total;
    }
    return 0;
}
