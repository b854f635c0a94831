// Usage: fuzz_grammars SECONDS MODEL. Makes up GBNF, damages half of it, and walks what compiles.
#include <llama.h>

#include "fuzzer.h"
#include "grammar/grammar_compiler.h"

using namespace llamarunner;

namespace {

std::string character(Chance& chance) {
  if (!chance.oneIn(4)) return chance.among({"a", "b", "e", "h", " ", "0", "z"});
  return chance.among({"é", "語", "😀", "\\n", "\\x00", "\\xFF", "\\uD800", "\\uFFFF",
                       "\\U0010FFFF", "\\UFFFFFFFF", "\\\\", "\\\"", "\\]", "\xF0\x9F", "\x80"});
}

std::string alternatives(Chance& chance, int depth);

std::string item(Chance& chance, int depth) {
  switch (chance.below(depth > 0 ? 8 : 6)) {
    case 0:
      return chance.among({"\"\"", ".", "root", "<[1]>", "!<[2]>", "<|im_start|>", "<[290]>"});
    case 1: return chance.among({"one", "two", "three"});
    case 2:
      return chance.among({"[", "[^"}) + character(chance) + chance.among({"-", ""}) +
             character(chance) + "]";
    case 3: return "[a-z ]";
    case 4:
    case 5: return '"' + character(chance) + (chance.oneIn(2) ? character(chance) : "") + '"';
    default: return "(" + alternatives(chance, depth - 1) + ")";
  }
}

std::string alternatives(Chance& chance, int depth) {
  std::string text;
  for (size_t left = 1 + chance.below(4); left > 0; --left) {
    text += item(chance, depth);
    if (chance.oneIn(3)) text += chance.among({"*", "+", "?", "{2}", "{0}", "{1,}", "{0,3}", "**"});
    if (chance.oneIn(100)) text += chance.among({"{3,1}", "{0,2000}", "{99}{99}", "{,}"});
    text += left > 1 && chance.oneIn(3) ? " | " : " ";
  }
  return text;
}

// The shortcuts must never lose a token that the grammar allows.
Tokens allowedTokens(const Grammar& grammar, const Vocabulary& vocabulary) {
  Tokens allowed;
  Tokens listed;
  const bool isListed = grammar.listNext(listed);
  const TokenFilter filter = grammar.quickFilter();
  const std::string forced = grammar.forcedText(8);
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
    if (!grammar.allows(token)) continue;
    require(!filter || filter(token), "the quick filter passes it");
    require(!isListed || std::ranges::count(listed, token) > 0, "it is listed");
    require(forced.empty() || vocabulary.piece(token)[0] == forced[0], "it is the forced text");
    if (!vocabulary.endsGeneration(token)) allowed.push_back(token);
  }
  require(!grammar.isFinished() || allowed.empty(), "nothing follows the end");
  return allowed;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  llama_model* model = llama_model_load_from_file(arguments[2], params);
  const Vocabulary vocabulary(llama_model_get_vocab(model), {});
  const GrammarCompiler compiler(vocabulary);
  fuzz(std::atoi(arguments[1]), [&](Chance& chance) {
    std::string text;
    for (const char* name : {"root", "one", "two", "three"}) {
      // A first character keeps most rules from being left-recursive.
      text += name + std::string(chance.oneIn(2) ? " ::= " : " ::= [a-e] ") + "(" +
              alternatives(chance, 2) + ")" + chance.among({"\n", "\r\n", " # note\n"});
    }
    if (chance.oneIn(2)) mutate(text, chance);
    GrammarSpec spec{.texts = {text}};
    if (chance.oneIn(8)) spec.triggerWords = {chance.among({"a", "e", "he"})};
    Grammar grammar = compiler.compile(spec);
    for (size_t left = chance.oneIn(20) ? 200 : 12; left > 0; --left) {
      const Tokens allowed = allowedTokens(grammar, vocabulary);
      if (allowed.empty()) break;
      grammar.accept(allowed[chance.below(allowed.size())]);
    }
  });
  llama_model_free(model);
}
