/* Read q, k and v from stdin, call the kernel once, and write its output to stdout.
   The kernel shares this process and could subvert it, so nothing is timed or judged here. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void attention(const float *q, const float *k, const float *v, float *out, int n, int d);

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int n = atoi(argv[1]), d = atoi(argv[2]);
    size_t size = (size_t)n * d;
    float *q = aligned_alloc(64, 4 * size * sizeof(float));
    if (!q || fread(q, sizeof(float), 3 * size, stdin) != 3 * size) return 2;
    float *out = q + 3 * size;
    memset(out, 0xff, size * sizeof(float)); /* NaN, so that a value left unwritten is wrong */
    attention(q, q + size, q + 2 * size, out, n, d);
    return fwrite(out, sizeof(float), size, stdout) != size;
}
