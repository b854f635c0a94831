#include "grammar/token_masks.h"

namespace llamarunner {
namespace {

constexpr size_t kMasksKept = 64;

void addByText(GrammarAutomaton::State start, GrammarAutomaton& automaton, const PieceTrie& trie,
               TokenMask& mask) {
  struct Step {
    GrammarAutomaton::State state;
    bool isCertain;
  };
  const bool hasScopes = !automaton.table().rules().scopes.empty();
  std::array<Step, PieceTrie::kLongestPiece + 1> path{};
  path[0] = {start, !hasScopes || isOpenText(automaton.outlook(start))};
  for (size_t at = 0; at < trie.nodes.size();) {
    const PieceTrie::Node node = trie.nodes[at];
    const Step from = path[node.depth];
    const GrammarAutomaton::State state = automaton.afterCharacter(from.state, node.code);
    if (state == GrammarAutomaton::kDead) {
      at = node.end;
      continue;
    }
    const bool isCertain = from.isCertain && (!hasScopes || state == from.state ||
                                              isOpenText(automaton.outlook(state)));
    path[node.depth + 1] = {state, isCertain};
    ++at;
    if (node.token < 0) continue;
    if (isCertain) {
      mask.taken.insert(node.token);
    } else {
      mask.undecided.push_back(node.token);
    }
  }
}

// A rule such as `!</think>` takes every token that no rule names, whatever its text.
bool takesUnnamed(GrammarAutomaton::State state, GrammarAutomaton& automaton, size_t tokens) {
  if (!automaton.outlook(state).takesNamedToken) return false;
  Token unnamed = 0;
  while (std::cmp_less(unnamed, tokens) && automaton.isNamed(unnamed)) ++unnamed;
  return automaton.afterNamedToken(state, unnamed, GrammarAutomaton::kDead) !=
         GrammarAutomaton::kDead;
}

}  // namespace

const TokenMask& TokenMasks::in(GrammarAutomaton::State state, GrammarAutomaton& automaton,
                                const Vocabulary& vocabulary) {
  if (const auto found = known_.find(state); found != known_.end()) return found->second;
  const PieceTrie& trie = vocabulary.trie();
  TokenMask mask{TokenSet(vocabulary.size()), trie.irregular};
  if (takesUnnamed(state, automaton, vocabulary.size())) {
    for (const PieceTrie::Node& node : trie.nodes) {
      if (node.token >= 0) mask.taken.insert(node.token);
    }
  } else {
    addByText(state, automaton, trie, mask);
  }
  for (const auto& [first, last] : automaton.table().rules().namedTokens) {
    for (size_t token = first; token <= last && token < vocabulary.size(); ++token) {
      mask.taken.erase(static_cast<Token>(token));
      mask.undecided.push_back(static_cast<Token>(token));
    }
  }
  if (known_.size() >= kMasksKept) known_.clear();
  return known_[state] = std::move(mask);
}

}  // namespace llamarunner
