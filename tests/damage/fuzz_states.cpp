// Usage: fuzz_states SECONDS. Half of the damaged states get a right checksum, to reach past it.
#include <cstring>

#include "base/hash.h"
#include "fuzzer.h"
#include "jobs/state_file.h"

using namespace llamarunner;

int main(int /*count*/, char** arguments) {
  fuzz(std::atoi(arguments[1]), [](Chance& chance) {
    StateFile state{chance.bits(), chance.bits(), Tokens(chance.below(20), 7)};
    state.cachedTokens = chance.below(state.tokens.size() + 1);
    state.cache.resize(chance.below(3) * chance.below(50), 9);
    Bytes bytes = state.encode();
    for (size_t left = chance.below(3); left > 0; --left) {
      const uint64_t number = chance.among<uint64_t>({0, 1ULL << 30, 1ULL << 32, 1ULL << 63}) +
                              chance.below(2 * bytes.size()) - bytes.size();
      std::memcpy(&bytes[chance.among({8, 12, 32, 40})], &number, chance.among({4, 8}));
    }
    if (chance.oneIn(2)) mutate(bytes, chance);
    if (chance.oneIn(2) && bytes.size() >= 8) {
      const uint64_t checksum = hashBytes(std::span(bytes).first(bytes.size() - 8));
      std::memcpy(&bytes[bytes.size() - 8], &checksum, 8);
    }
    const StateFile read = StateFile::decode(Source("the data", bytes));
    require(read.cachedTokens <= read.tokens.size(), "the cache covers no more than the tokens");
    const Bytes again = read.encode();
    require(again.size() == bytes.size() &&
                std::equal(bytes.begin() + 40, bytes.end() - 8, again.begin() + 40),
            "what was read is what the file holds");
  });
}
