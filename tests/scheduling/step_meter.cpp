// Feeds the meter the noisy steps of a made-up machine, and prints the cost that it learns.
// Usage: step_meter EACH_TOKEN RESHAPING OVERLAPS_MEMORY
#include "speculation/step_meter.h"

#include <cstdio>
#include <random>
#include <string>

int main(int /*count*/, char** arguments) {
  using namespace llamarunner;
  const StepCost truth{.eachToken = std::stod(arguments[1]),
                       .overlapsMemory = std::stoi(arguments[3]) != 0,
                       .reshaping = std::stod(arguments[2])};
  StepMeter meter({.eachToken = 0.2, .overlapsMemory = truth.overlapsMemory});
  std::mt19937 rng(0);
  std::lognormal_distribution<double> noise(0, 0.05);
  size_t before = 1;
  for (int step = 0; step < 600; ++step) {
    if (step % 200 == 0) meter.skip();
    // Each stream is at a depth of its own, and some steps are held up.
    const double plainMs = (10 + (step % 200 * 0.02)) * (1 + (step / 200 % 2 * 3));
    const double delay = rng() % 50 == 0 ? 20 : 1;
    const size_t tokens = rng() % 4 == 0 ? 2 + (rng() % 20) : 1;
    const double cost = truth.of(tokens) + (tokens != before ? truth.reshaping : 0);
    meter.record(tokens, plainMs * cost * noise(rng) * delay);
    before = tokens;
  }
  std::printf("%f %f\n", meter.cost().eachToken, meter.cost().reshaping);
}
