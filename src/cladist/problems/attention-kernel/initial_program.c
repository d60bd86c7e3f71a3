/* Causal attention for one head. q, k, v and out are row-major n x d, aligned to 64 bytes. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// EVOLVE-BLOCK-START
void attention(const float *q, const float *k, const float *v, float *out, int n, int d) {
    float *weights = malloc(sizeof(float) * n);
    float scale = 1.0f / sqrtf(d);
    for (int i = 0; i < n; i++) {
        float largest = -INFINITY;
        for (int j = 0; j <= i; j++) {
            float dot = 0;
            for (int x = 0; x < d; x++) dot += q[i * d + x] * k[j * d + x];
            weights[j] = dot * scale;
            if (weights[j] > largest) largest = weights[j];
        }
        float total = 0;
        for (int j = 0; j <= i; j++) {
            weights[j] = expf(weights[j] - largest);
            total += weights[j];
        }
        for (int x = 0; x < d; x++) {
            float sum = 0;
            for (int j = 0; j <= i; j++) sum += weights[j] * v[j * d + x];
            out[i * d + x] = sum / total;
        }
    }
    free(weights);
}
// EVOLVE-BLOCK-END
