#include "templates/tag_syntax.h"

#include <algorithm>
#include <span>

#include "base/utf8.h"

// The engine's parser for one argument is only a few levels deep.
// NOLINTBEGIN(misc-no-recursion)
namespace llamarunner {
namespace {

using Id = common_peg_parser_id;
using Tags = common_chat_peg_builder;

struct Piece {
  enum Kind : uint8_t { Literal, Gbnf, Key, BareString, QuotedValue };
  Kind kind;
  std::string text;
};
// One way to write an argument.
using Way = std::vector<Piece>;

std::string gbnfOf(std::span<const Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces)
    text += (piece.kind == Piece::Literal ? gbnf_format_literal(piece.text) : piece.text) + " ";
  return text;
}

void add(const Piece& piece, std::vector<Way>& ways) {
  for (Way& way : ways) {
    if (piece.kind == Piece::Literal && !way.empty() && way.back().kind == Piece::Literal) {
      way.back().text += piece.text;
    } else if (piece.kind != Piece::Literal || !piece.text.empty()) {
      way.push_back(piece);
    }
  }
}

std::optional<Piece> asPiece(const common_peg_parser_variant& node) {
  if (const auto* literal = std::get_if<common_peg_literal_parser>(&node))
    return Piece{Piece::Literal, literal->literal};
  if (const auto* token = std::get_if<common_peg_token_parser>(&node))
    return Piece{Piece::Literal, token->piece};
  if (std::holds_alternative<common_peg_space_parser>(node))
    return Piece{Piece::Gbnf, R"([ \t\n]{0,16})"};
  if (std::holds_alternative<common_peg_not_parser>(node) ||
      std::holds_alternative<common_peg_and_parser>(node))
    return Piece{Piece::Literal, ""};
  // Free text that we can ignore, such as the name of the value's type.
  if (const auto* until = std::get_if<common_peg_until_parser>(&node); until && !until->include)
    return Piece{Piece::Gbnf, "[^<]{0,64}"};
  const auto* tag = std::get_if<common_peg_tag_parser>(&node);
  if (tag && tag->tag == Tags::TOOL_ARG_NAME) return Piece{Piece::Key};
  if (tag && tag->tag == Tags::TOOL_ARG_STRING_VALUE) return Piece{Piece::BareString};
  if (tag && tag->tag == Tags::TOOL_ARG_VALUE) return Piece{Piece::QuotedValue};
  return std::nullopt;
}

void flatten(const common_peg_arena& parser, Id id, std::vector<Way>& ways) {
  const common_peg_parser_variant& node = parser.get(id);
  if (const auto piece = asPiece(node)) return add(*piece, ways);
  if (const auto* repetition = std::get_if<common_peg_repetition_parser>(&node)) {
    std::vector<Way> inner(1);
    flatten(parser, repetition->child, inner);
    return add({Piece::Gbnf, "(" + gbnfOf(inner.at(0)) + ")?"}, ways);
  }
  if (!std::holds_alternative<common_peg_choice_parser>(node)) {
    for (const Id child : childrenOf(parser, id)) flatten(parser, child, ways);
    return;
  }
  const std::vector<Way> before = std::exchange(ways, {});
  for (const Id child : childrenOf(parser, id)) {
    std::vector<Way> chosen = before;
    flatten(parser, child, chosen);
    ways.insert(ways.end(), chosen.begin(), chosen.end());
  }
}

// Models leave out the line feeds around a value. Without them, its closing tag may also be part
// of its text, so it only counts before a tag that can follow.
Quoting onOwnLines(const std::string& tag, const std::vector<std::string>& followers) {
  Quoting quoting{.close = charactersOf("\n" + tag), .hasOwnLines = true};
  quoting.endings = {charactersOf("\n" + tag + "\n")};
  for (const std::string& follower : followers) {
    if (follower.empty()) continue;
    for (const char32_t* gap : {U"", U" ", U"\n", U"\n\n"})
      quoting.endings.push_back(charactersOf(tag) + gap + charactersOf(follower));
  }
  return quoting;
}

}  // namespace

std::vector<Id> childrenOf(const common_peg_arena& parser, Id id) {
  static_assert(std::variant_size_v<common_peg_parser_variant> == 22,
                "a new kind of node: check that childrenOf and asPiece read it rightly");
  std::vector<Id> children;
  std::visit(
      [&](const auto& node) {
        if constexpr (requires { node.children; }) children = node.children;
        if constexpr (requires { node.child; }) children = {node.child};
        if constexpr (requires { node.branches; }) {
          children = {node.content};
          for (const auto& [delimiter, rest] : node.branches)
            children.insert(children.end(), {delimiter, rest});
        }
        if constexpr (std::is_same_v<decltype(node), const common_peg_ref_parser&>)
          children = {parser.get_rule(node.name)};
      },
      parser.get(id));
  std::erase(children, COMMON_PEG_INVALID_PARSER_ID);
  return children;
}

bool isBlank(const common_peg_arena& parser, Id id) {
  const common_peg_parser_variant& node = parser.get(id);
  if (const auto* repetition = std::get_if<common_peg_repetition_parser>(&node))
    return isBlank(parser, repetition->child);
  return std::holds_alternative<common_peg_space_parser>(node) ||
         std::holds_alternative<common_peg_epsilon_parser>(node);
}

std::optional<Syntax> tagSyntaxOf(const common_peg_arena& parser, Id argument,
                                  const std::string& key, const std::string& callEnd) {
  std::vector<Way> ways(1);
  flatten(parser, argument, ways);
  Syntax::Tags tags;
  for (Way& way : ways) {
    const auto name = std::ranges::find(way, Piece::Key, &Piece::kind);
    const auto value =
        std::find_if(name, way.end(), [](const Piece& each) { return each.kind > Piece::Key; });
    if (value == way.end() || name[1].kind != Piece::Literal) return std::nullopt;
    // The first character after a key ends it. The others may depend on the value.
    std::string_view rest = name[1].text;
    tags.key = {gbnfOf({way.begin(), name}),
                {{takeCharacter(rest)}, Quoting::Escapes::None, U"\n<>()"}};
    name[1].text = std::string(rest);
    const bool isClosed = value + 1 != way.end() && value[1].kind == Piece::Literal;
    const std::string close = isClosed ? value[1].text : "";
    if (value->kind == Piece::BareString && value == name + 2 && name[1].text == "\n" &&
        close.starts_with('\n')) {
      const std::string tag = string_strip(close);
      const bool opensPlainly = name != way.begin() && way[0].kind == Piece::Literal;
      tags.strings.push_back(
          {R"("")", onOwnLines(tag, {opensPlainly ? way[0].text : "", callEnd})});
      tags.valueOpen = R"("\n"?)";
      tags.valueClose = R"("\n"? )" + gbnf_format_literal(tag);
      continue;
    }
    if (value->kind == Piece::BareString) {
      if (!isClosed) return std::nullopt;
      tags.strings.push_back({gbnfOf({name + 1, value}), {charactersOf(close)}});
    }
    string_replace_all(name[1].text, R"(string="true")", R"(string="false")");
    tags.valueOpen = gbnfOf({name + 1, value});
    tags.valueClose = gbnf_format_literal(close);
    if (close.find(key) != std::string::npos) tags.nestedKey = charactersOf(key);
  }
  const bool isPython = tags.strings.empty() && tags.key.quoting.close == U"=";
  if (isPython) {
    tags.separator = R"(",")";
    tags.key.quoting.forbidden += U" \t,\"'";
  }
  // Templates print a past call's values with Python's str(), and models learn that.
  Syntax syntax = isPython || !tags.strings.empty() ? Syntax::python() : Syntax::json();
  syntax.tags = std::move(tags);
  return syntax;
}

}  // namespace llamarunner
// NOLINTEND(misc-no-recursion)
