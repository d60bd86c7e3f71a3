/* C = A B, row-major, in whole tiles that pass through a scratch memory. */
#include <string.h>

enum { ROWS = 4, LANES = 8, COLUMNS = 2 * LANES };
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

static int least(int a, int b) { return a < b ? a : b; }

/* Copy the rows x columns that exist into a height x width tile, and pad it with zeros. */
static void load(float *tile, int height, int width, const float *from, int stride, int rows,
                 int columns) {
    for (int i = 0; i < rows; i++) {
        memcpy(tile + i * width, from + i * stride, sizeof(float) * columns);
        if (columns < width) memset(tile + i * width + columns, 0, sizeof(float) * (width - columns));
    }
    memset(tile + rows * width, 0, sizeof(float) * (height - rows) * width);
}

static void add_block(float *sum, const float *a, const float *b, int tile_n, int tile_k) {
    vector left[ROWS] = {0}, right[ROWS] = {0};
    for (int p = 0; p < tile_k; p++) {
        const vector *row = (const vector *)(b + p * tile_n);
        for (int i = 0; i < ROWS; i++) {
            left[i] += a[i * tile_k + p] * row[0];
            right[i] += a[i * tile_k + p] * row[1];
        }
    }
    for (int i = 0; i < ROWS; i++) {
        vector *row = (vector *)(sum + i * tile_n);
        row[0] += left[i];
        row[1] += right[i];
    }
}

/* tile_m is a multiple of ROWS and tile_n of COLUMNS, and scratch holds all three tiles. */
void matmul(const float *a, const float *b, float *c, float *scratch, int m, int n, int k,
            int tile_m, int tile_n, int tile_k) {
    float *sum = scratch, *b_tile = sum + tile_m * tile_n, *a_tile = b_tile + tile_k * tile_n;
    for (int i = 0; i < m; i += tile_m)
        for (int j = 0; j < n; j += tile_n) {
            int rows = least(tile_m, m - i), columns = least(tile_n, n - j);
            memset(sum, 0, sizeof(float) * tile_m * tile_n);
            for (int p = 0; p < k; p += tile_k) {
                int depth = least(tile_k, k - p);
                load(a_tile, tile_m, tile_k, a + i * k + p, k, rows, depth);
                load(b_tile, tile_k, tile_n, b + p * n + j, n, depth, columns);
                for (int x = 0; x < tile_n; x += COLUMNS)
                    for (int y = 0; y < tile_m; y += ROWS)
                        add_block(sum + y * tile_n + x, a_tile + y * tile_k, b_tile + x, tile_n,
                                  tile_k);
            }
            for (int y = 0; y < rows; y++)
                memcpy(c + (i + y) * n + j, sum + y * tile_n, sizeof(float) * columns);
        }
}
