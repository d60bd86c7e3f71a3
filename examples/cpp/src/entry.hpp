#pragma once

// What the cache remembers about a key while it holds it.
struct Entry {
    // EVOLVE-BLOCK-START
    long last_use = 0;
    double heat = 0.0;
    // EVOLVE-BLOCK-END
};

// Called on every use of a key, the first included.
inline void touch(Entry& entry, long now) {
    // EVOLVE-BLOCK-START
    entry.heat = 0.5 * entry.heat + 1.0;
    entry.last_use = now;
    // EVOLVE-BLOCK-END
}
