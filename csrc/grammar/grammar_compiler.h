#pragma once

#include "base/content_cache.h"
#include "grammar/grammar.h"

namespace llamarunner {

// Makes grammars for one vocabulary, and parses each text once. Thread-safe.
class GrammarCompiler {
 public:
  explicit GrammarCompiler(const Vocabulary& vocabulary);

  // These throw an OptionError at the spec's path.
  Grammar compile(GrammarSpec spec) const;
  // The grammar that `grammar`, `jsonSchema`, `regex` or `choice` asks for.
  std::optional<Grammar> requestedBy(const ChatOptions& options) const;

 private:
  const Vocabulary& vocabulary_;
  mutable ContentCache<GrammarRules> cache_;
};

}  // namespace llamarunner
