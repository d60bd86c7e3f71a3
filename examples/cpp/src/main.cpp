// Reads the cache's size and a trace of keys. For each miss on a full cache, prints what it evicts.
#include <iostream>
#include <map>

#include "entry.hpp"
#include "policy.hpp"

int main() {
    std::size_t size;
    std::cin >> size;
    std::map<long, Entry> cache;
    for (long key, now = 0; std::cin >> key; ++now) {
        if (!cache.count(key) && cache.size() == size) {
            auto victim = cache.begin();
            for (auto it = cache.begin(); it != cache.end(); ++it) {
                if (worth(it->second, now) < worth(victim->second, now)) victim = it;
            }
            std::cout << victim->first << '\n';
            cache.erase(victim);
        }
        touch(cache[key], now);
    }
}
