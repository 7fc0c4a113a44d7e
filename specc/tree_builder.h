#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "specc/ast.h"
#include "specc/diagnostics.h"

namespace chaperone::specc {

// What the lexer's and the parser's actions do for one file.
class TreeBuilder {
 public:
  TreeBuilder(Program& program, Module& module, Diagnostics& diagnostics)
      : program_(&program), module_(&module), diagnostics_(&diagnostics), token_{&module.source} {}

  // Lexer.
  void advance(std::size_t length) { token_ = {token_.file, token_.end, token_.end + length}; }
  [[nodiscard]] const Location& token() const { return token_; }
  [[nodiscard]] Location endOfFile() const;
  void nest(int change);
  Name name(std::string_view text);
  std::int64_t number(std::string_view text);
  std::string unquote(std::string_view literal);
  void strayCharacter(std::string_view text);

  // Parser.
  void error(const Location& where, std::string message);
  void syntaxError(const Location& where, std::string_view found,
                   const std::vector<std::string>& expected);
  Type namedType(const Name& name);
  Type containerType(const Location& where, Kind kind, Type key, Type mapped);
  Expr* add(Expr expression);
  Expr* call(const Location& where, std::string name, std::vector<Expr*> operands);
  Statement* add(Statement statement);
  Pattern* add(Pattern pattern);
  Pattern* narrow(Pattern* inner, Pattern clause);
  Pattern* join(Pattern::Form form, Pattern* left, Pattern* right, const Location& where);
  Variable* add(Variable variable);

  void import(Name file) { module_->importNames.push_back(std::move(file)); }
  void define(Event event);
  void define(Function function);
  void define(Variable* variable);
  void define(Rule rule);
  void beginSupervisor(Name name, std::string summary);
  void declare(const Name& keyword, const Name& choice);  // `role intervene;` and the like
  void endSupervisor() { isInSupervisor_ = false; }

 private:
  Definitions& definitions();
  int deeper(const Location& where, int depth);

  Program* program_;
  Module* module_;
  Diagnostics* diagnostics_;
  Location token_;
  std::optional<Location> lastWhile_;  // it reads as a name
  int nesting_ = 0;
  bool isInSupervisor_ = false;
};

// Defined with the lexer. Throws Abandoned.
void parse(Program& program, Module& module, Diagnostics& diagnostics);

}  // namespace chaperone::specc
