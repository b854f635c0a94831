// Passes over a row of floats, in vectors that every 64-bit CPU has. Sums have a fixed order.
#pragma once

#include <span>
#include <utility>

namespace llamarunner {

// The smallest and the largest. They ignore a NaN.
std::pair<float, float> extremesOf(std::span<const float> values);
bool areAllFinite(std::span<const float> values);
double sumOf(std::span<const float> values);
double dotOf(std::span<const float> a, std::span<const float> b);

// This far below the largest logit, a token's weight is zero.
inline constexpr float kNegligibleLogit = -80;

// Writes e^(logit - largest) for each logit.
void exponentiate(std::span<const float> logits, float largest, float* weights);

}  // namespace llamarunner
