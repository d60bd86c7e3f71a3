#pragma once
#include <cmath>

#include "entry.hpp"

// EVOLVE-BLOCK-START
// The entry that is worth least is evicted.
inline double worth(const Entry& entry, long now) {
    return entry.heat - 0.2 * (now - entry.last_use);
}
// EVOLVE-BLOCK-END
