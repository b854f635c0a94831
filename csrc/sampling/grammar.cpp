#include "sampling/grammar.h"

#include <cmath>

#include "base/error.h"
#include "base/log.h"

namespace llamarunner {
namespace {

// Each way to read the text so far is a stack, and an ambiguous grammar doubles them at every step.
constexpr size_t kMostStacks = 8192;
constexpr size_t kLongestReason = 160;
constexpr size_t kAscii = 128;

const char* skipBlankLines(const char* at) {
  for (bool inComment = false; *at != 0; ++at) {
    inComment = (inComment || *at == '#') && *at != '\n' && *at != '\r';
    if (!inComment && std::string_view(" \t\r\n").find(*at) == std::string_view::npos) break;
  }
  return at;
}

// The engine prints a syntax error to stderr and returns null, so find it first.
void checkSyntax(const Vocabulary& vocabulary, const std::string& text) {
  if (text.find('\0') != std::string::npos) throw std::invalid_argument("holds a NUL character");
  llama_grammar_parser parser(vocabulary.get());
  for (const char* at = skipBlankLines(text.c_str()); *at != 0;) at = parser.parse_rule(at);
  for (const auto& [name, id] : parser.symbol_ids) {
    if (id >= parser.rules.size() || parser.rules[id].empty()) {
      throw std::invalid_argument("the rule '" + name + "' is not defined");
    }
  }
  if (!parser.symbol_ids.contains("root")) throw std::invalid_argument("has no 'root' rule");
}

llama_grammar compile(const Vocabulary& vocabulary, const GrammarSpec& spec) {
  try {
    checkSyntax(vocabulary, spec.text);
    std::vector<const char*> patterns(spec.triggerPatterns.size());
    std::transform(spec.triggerPatterns.begin(), spec.triggerPatterns.end(), patterns.begin(),
                   [](const std::string& pattern) { return pattern.c_str(); });
    const bool lazy = !patterns.empty() || !spec.triggerTokens.empty();
    takeEngineError();
    const std::unique_ptr<llama_grammar> grammar(llama_grammar_init_impl(
        vocabulary.get(), spec.text.c_str(), "root", lazy, patterns.data(), patterns.size(),
        spec.triggerTokens.data(), spec.triggerTokens.size()));
    if (!grammar) throw std::invalid_argument(takeEngineError());
    if (grammar->stacks.empty()) throw std::invalid_argument("matches no text");
    return *grammar;
  } catch (const std::exception& error) {
    const std::string reason = error.what();
    throw optionError(spec.path, reason.substr(0, std::min(reason.find('\n'), kLongestReason)));
  }
}

struct NextCharacters {
  std::bitset<kAscii> ascii;
  bool hasOtherOptions = false;  // the end, a named token, or maybe a character past ASCII
};

NextCharacters nextCharacters(const llama_grammar& grammar) {
  NextCharacters next;
  for (const llama_grammar_stack& stack : grammar.stacks) {
    const llama_grammar_element* element = stack.empty() ? nullptr : stack.back();
    if (!element) {
      next.hasOtherOptions = true;
    } else if (element->type != LLAMA_GRETYPE_CHAR) {
      // A negated class, a wildcard or a named token may start with nearly anything.
      next.ascii.set();
      next.hasOtherOptions = true;
    } else {
      do {
        const uint32_t first = element->value;
        const uint32_t last =
            element[1].type == LLAMA_GRETYPE_CHAR_RNG_UPPER ? (++element)->value : first;
        for (size_t code = first; code <= last && code < kAscii; ++code) next.ascii.set(code);
        next.hasOtherOptions |= last >= kAscii;
      } while ((++element)->type == LLAMA_GRETYPE_CHAR_ALT);
    }
  }
  return next;
}

}  // namespace

Grammar::Grammar(const Vocabulary& vocabulary, GrammarSpec spec)
    : vocabulary_(vocabulary),
      spec_(std::make_shared<const GrammarSpec>(std::move(spec))),
      state_(compile(vocabulary, *spec_)) {
  if (!isActive()) {
    followReasoning(spec_->prefill);
    return;
  }
  TokenizationOptions bare;
  bare.addBosAndEos = false;
  const Tokens prefill = vocabulary.tokenize(spec_->prefill, bare);
  for (size_t at = 0; at < prefill.size(); ++at) {
    std::string piece = vocabulary.piece(prefill[at]);
    // Some tokenizers put a space before the text.
    if (at == 0 && piece.starts_with(' ') && !spec_->prefill.starts_with(' ')) piece.erase(0, 1);
    if (!piece.empty()) llama_grammar_accept_token(state_, prefill[at], piece);
  }
}

bool Grammar::isFinished() const {
  return isActive() && state_.partial_utf8.n_remain == 0 &&
         std::all_of(state_.stacks.begin(), state_.stacks.end(),
                     [](const llama_grammar_stack& stack) { return stack.empty(); });
}

bool Grammar::allows(Token token) const {
  Candidates one{{token, 0, 0}};
  removeForbidden(one);
  return !one.empty();
}

void Grammar::removeForbidden(Candidates& candidates) const {
  if (!isActive()) return;
  llama_token_data_array array{candidates.data(), candidates.size(), -1, false};
  llama_grammar_apply_impl(state_, &array);
  std::erase_if(candidates, [&](const llama_token_data& each) {
    if (std::isinf(each.logit)) return true;
    if (vocabulary_.endsGeneration(each.id)) return state_.partial_utf8.n_remain != 0;
    // The engine would let `<|im_start|>` pass as text inside a string.
    return vocabulary_.isControl(each.id) && !spec_->controlTokens.contains(each.id) &&
           !llama_grammar_is_opaque(state_, each.id);
  });
}

TokenFilter Grammar::quickFilter() const {
  if (!isActive() || state_.partial_utf8.n_remain != 0) return nullptr;
  const NextCharacters next = nextCharacters(state_);
  if (next.ascii.all()) return nullptr;
  return [this, next](Token token) {
    const auto first = static_cast<unsigned char>(vocabulary_.piece(token)[0]);
    if (first < kAscii && next.ascii[first]) return true;
    return next.hasOtherOptions && (first >= kAscii || vocabulary_.endsGeneration(token));
  };
}

std::string Grammar::forcedText(size_t limit) const {
  std::string text;
  if (!isActive() || state_.partial_utf8.n_remain != 0) return text;
  llama_grammar ahead = state_;
  while (text.size() < limit) {
    const NextCharacters next = nextCharacters(ahead);
    if (next.hasOtherOptions || next.ascii.count() != 1) break;
    uint32_t only = 0;
    while (!next.ascii[only]) ++only;
    llama_grammar_accept(&ahead, only);
    if (ahead.stacks.size() > kMostStacks) break;
    text += static_cast<char>(only);
  }
  return text;
}

void Grammar::accept(Token token) {
  if (!isActive()) {
    // A tool's name in the reasoning must not start a call.
    const bool wasReasoning = isReasoning_;
    followReasoning(vocabulary_.piece(token));
    if (wasReasoning) return;
  }
  llama_grammar_accept_impl(state_, token);
  if (state_.stacks.size() > kMostStacks) {
    throw optionError(spec_->path, "is too ambiguous: the output so far has over " +
                                       std::to_string(kMostStacks) + " readings");
  }
}

void Grammar::followReasoning(const std::string& text) {
  if (spec_->reasoningStart.empty()) return;
  for (const char byte : text) {
    recentText_ += byte;
    const auto ends = [&](const std::string& tag) { return recentText_.ends_with(tag); };
    const auto& endTags = spec_->reasoningEnds;
    isReasoning_ = isReasoning_ ? std::none_of(endTags.begin(), endTags.end(), ends)
                                : ends(spec_->reasoningStart);
  }
  constexpr size_t kLongestTag = 256;
  recentText_.erase(0, recentText_.size() - std::min(recentText_.size(), kLongestTag));
}

}  // namespace llamarunner
