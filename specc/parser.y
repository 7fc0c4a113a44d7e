%require "3.8"
%language "c++"
%expect 0
%locations
%define api.namespace {chaperone::specc}
%define api.parser.class {Parser}
%define api.location.type {Location}
%define api.value.type variant
%define api.value.automove
%define api.token.constructor
%define api.token.prefix {TOKEN_}
%define parse.error custom
%define parse.lac full
%param {void* scanner} {TreeBuilder& tree}

%code requires {
#include "specc/tree_builder.h"
}

%code provides {
namespace chaperone::specc {
Parser::symbol_type nextToken(void* scanner, TreeBuilder& tree);
}
}

%code {
#define yylex nextToken

// Bison's own would leave the file out.
#define YYLLOC_DEFAULT(whole, parts, count)                                    \
  (whole) = {tree.token().file,                                                \
             (count) > 0 ? YYRHSLOC(parts, 1).begin : YYRHSLOC(parts, 0).end,  \
             YYRHSLOC(parts, count).end}

namespace chaperone::specc {
namespace {

using Storage = Variable::Storage;

template <class T>
std::vector<T> appended(std::vector<T> list, T item) {
  list.push_back(std::move(item));
  return list;
}

}  // namespace
}  // namespace chaperone::specc
}

%token YYEOF 0 "end of file"
%token <Name> NAME "a name"
%token <std::int64_t> NUMBER "a number"
%token <std::string> TEXT "a string" UPDATE "an assignment" STEP "'++' or '--'"
%token AFTER "'after'" ANY "'any'" BOOL "'bool'" BREAK "'break'" CONST "'const'"
       CONTINUE "'continue'" DEFAULT "'default'" ELSE "'else'" EVENT "'event'" EXTERN "'extern'"
       FALSE "'false'" FN "'fn'" FOR "'for'" IF "'if'" IMPORT "'import'" IN "'in'"
       INSTEAD "'instead'" INT "'int'"
       LET "'let'" MAP "'map'" ON "'on'" PARAM "'param'" RETURN "'return'" RETURNS "'returns'"
       SEQUENCE "'sequence'" SET "'set'" SHARED "'shared'" STATE "'state'" STRING "'string'"
       SUPERVISOR "'supervisor'" TRUE "'true'" WHEN "'when'"
%token OPEN "'('" CLOSE "')'" OPEN_SQUARE "'['" CLOSE_SQUARE "']'" OPEN_BRACE "'{'"
       CLOSE_BRACE "'}'" IS "'::='" ARROW "'->'" OR "'||'" AND "'&&'" EQUAL "'=='" UNEQUAL "'!='"
       AT_MOST "'<='" AT_LEAST "'>='" LEFT "'<<'" RIGHT "'>>'" LESS "'<'" MORE "'>'" ASSIGN "'='"
       PLUS "'+'" MINUS "'-'" STAR "'*'" SLASH "'/'" PERCENT "'%'" AMPERSAND "'&'" BAR "'|'"
       CARET "'^'" TILDE "'~'" BANG "'!'" QUESTION "'?'" COLON "':'" SEMICOLON "';'" COMMA "','"
       DOT "'.'"

%precedence NO_ELSE
%precedence ELSE
%right QUESTION COLON
%left OR
%left AND
%left BAR
%left CARET
%left AMPERSAND
%left EQUAL UNEQUAL
%left LESS MORE AT_MOST AT_LEAST IN
%left LEFT RIGHT
%left PLUS MINUS
%left STAR SLASH PERCENT
%precedence UNARY
%precedence DOT OPEN_SQUARE

%type <Name> member title
%type <std::string> help
%type <Type> type result
%type <Variable::Storage> storage
%type <Variable*> parameter returns
%type <std::vector<Variable*>> parameters parameter_list
%type <Expr*> expression value braces when initial
%type <std::vector<Expr*>> arguments values pairs
%type <Statement*> block statement
%type <std::vector<Statement*>> statements
%type <Pattern*> choice sequence repeated negated primary narrowed
%type <Pattern> clause

%%

file: %empty | file item;

item
  : IMPORT NAME SEMICOLON { tree.import({$2.text + ".sup", @2}); }
  | IMPORT TEXT SEMICOLON { tree.import({$2, @2}); }
  | SUPERVISOR title help OPEN_BRACE { tree.beginSupervisor($2, $3); }
    members CLOSE_BRACE { tree.endSupervisor(); }
  | definition
  | SEMICOLON
  | error { tree.endSupervisor(); }
  ;

title: NAME | TEXT { $$ = {$1, @1}; };
help: %empty {} | TEXT;

members
  : %empty
  | members definition
  | members NAME NAME SEMICOLON { tree.declare($2, $3); }
  | members SEMICOLON
  | members error skipped
  ;
skipped: SEMICOLON | block;

definition
  : EVENT NAME IS choice SEMICOLON { tree.define(Event{$2, {}, $4}); }
  | EVENT NAME parameters IS choice SEMICOLON { tree.define(Event{$2, $3, $5}); }
  | FN NAME parameters result block { tree.define(Function{$2, $3, $4, $5}); }
  | EXTERN FN NAME parameters result SEMICOLON { tree.define(Function{$3, $4, $5}); }
  | storage type NAME initial help SEMICOLON {
      tree.define(tree.add(Variable{$3, $1, $2, $4, $5}));
    }
  | ON choice when block { tree.define(Rule{Rule::Form::On, @1, $2, nullptr, $3, $4}); }
  | AFTER choice returns when block { tree.define(Rule{Rule::Form::After, @1, $2, $3, $4, $5}); }
  | INSTEAD choice when block { tree.define(Rule{Rule::Form::Instead, @1, $2, nullptr, $3, $4}); }
  | ON DEFAULT when block { tree.define(Rule{Rule::Form::Default, @1, nullptr, nullptr, $3, $4}); }
  | ON SEQUENCE sequence when block {
      tree.define(Rule{Rule::Form::Sequence, @1, $3, nullptr, $4, $5});
    }
  | ON SHARED SEQUENCE sequence when block {
      tree.define(Rule{Rule::Form::SharedSequence, @1, $4, nullptr, $5, $6});
    }
  ;

storage
  : CONST { $$ = Storage::Const; }
  | PARAM { $$ = Storage::Param; }
  | STATE { $$ = Storage::State; }
  | SHARED { $$ = Storage::Shared; }
  ;

initial: %empty { $$ = nullptr; } | ASSIGN value { $$ = $2; };
result: %empty { $$ = {Kind::Void}; } | ARROW type { $$ = $2; };
returns: %empty { $$ = nullptr; } | RETURNS NAME { $$ = tree.add(Variable{$2, Storage::Result}); };
when: %empty { $$ = nullptr; } | WHEN expression { $$ = $2; };

parameters: OPEN CLOSE {} | OPEN parameter_list CLOSE { $$ = $2; };
parameter_list
  : parameter { $$ = {$1}; }
  | parameter_list COMMA parameter { $$ = appended($1, $3); }
  ;
parameter
  : type NAME { $$ = tree.add(Variable{$2, Storage::Fixed, $1}); }
  | NAME { $$ = tree.add(Variable{$1, Storage::Fixed}); }
  ;

type
  : INT { $$ = {Kind::Int}; }
  | BOOL { $$ = {Kind::Bool}; }
  | STRING { $$ = {Kind::String}; }
  | SET LESS type MORE { $$ = tree.containerType(@$, Kind::Set, $3, {Kind::Void}); }
  | MAP LESS type COMMA type MORE { $$ = tree.containerType(@$, Kind::Map, $3, $5); }
  | NAME { $$ = tree.namedType($1); }
  ;

/* The checker refuses `;`, `*` and `!` outside a sequence. */
choice: repeated | choice OR repeated { $$ = tree.join(Pattern::Form::Either, $1, $3, @2); };

sequence
  : repeated
  | sequence OR repeated { $$ = tree.join(Pattern::Form::Either, $1, $3, @2); }
  | sequence SEMICOLON repeated { $$ = tree.join(Pattern::Form::Then, $1, $3, @2); }
  ;

repeated
  : negated
  | repeated STAR { $$ = tree.add(Pattern{.form = Pattern::Form::Repeat, .where = @$, .parts = {$1}}); }
  ;

negated
  : primary
  | BANG primary { $$ = tree.add(Pattern{.form = Pattern::Form::Not, .where = @$, .parts = {$2}}); }
  ;

primary
  : NAME { $$ = tree.add(Pattern{Pattern::Form::Call, @$, $1}); }
  | NAME arguments { $$ = tree.add(Pattern{Pattern::Form::Call, @$, $1, $2}); }
  | ANY { $$ = tree.add(Pattern{Pattern::Form::Any, @$}); }
  | OPEN sequence CLOSE { $$ = $2; $$->isParenthesised = true; }
  | OPEN narrowed CLOSE { $$ = $2; $$->where = @$; }
  ;

narrowed
  : sequence BAR clause { $$ = tree.narrow($1, $3); }
  | narrowed COMMA clause { $$ = tree.narrow($1, $3); }
  ;

clause
  : expression { $$ = Pattern{.form = Pattern::Form::Where, .where = @$, .condition = $1}; }
  | LET NAME ASSIGN expression { $$ = Pattern{Pattern::Form::Let, @$, $2, {}, $4}; }
  | FOR NAME IN expression { $$ = Pattern{Pattern::Form::For, @$, $2, {}, $4}; }
  ;

block
  : OPEN_BRACE statements CLOSE_BRACE {
      $$ = tree.add(Statement{.form = Statement::Form::Block, .where = @3, .body = $2});
    }
  | OPEN_BRACE statements error CLOSE_BRACE { $$ = tree.add(Statement{.where = @4}); }
  ;

statements
  : %empty {}
  | statements statement { $$ = appended($1, $2); }
  | statements SEMICOLON { $$ = $1; }
  | statements error SEMICOLON { $$ = $1; }
  ;

statement
  : block
  | LET NAME ASSIGN value SEMICOLON {
      $$ = tree.add(Statement{Statement::Form::Let, @$, tree.add(Variable{$2, Storage::Local, {}, $4})});
    }
  | LET type NAME initial SEMICOLON {
      $$ = tree.add(Statement{Statement::Form::Let, @$, tree.add(Variable{$3, Storage::Local, $2, $4})});
    }
  | expression ASSIGN value SEMICOLON {
      $$ = tree.add(Statement{Statement::Form::Assign, @2, nullptr, $1, "", $3});
    }
  | expression UPDATE expression SEMICOLON {
      $$ = tree.add(Statement{Statement::Form::Assign, @2, nullptr, $1, $2, $3});
    }
  | expression STEP SEMICOLON {
      $$ = tree.add(Statement{Statement::Form::Assign, @2, nullptr, $1, $2, tree.add(Expr{Expr::Form::Int, @2, "", 1})});
    }
  | expression SEMICOLON { $$ = tree.add(Statement{.form = Statement::Form::Do, .where = @1, .value = $1}); }
  | IF OPEN expression CLOSE statement %prec NO_ELSE {
      $$ = tree.add(Statement{.form = Statement::Form::If, .where = @1, .value = $3, .body = {$5}});
    }
  | IF OPEN expression CLOSE statement ELSE statement {
      $$ = tree.add(Statement{.form = Statement::Form::If, .where = @1, .value = $3, .body = {$5, $7}});
    }
  | FOR OPEN NAME IN value CLOSE statement {
      $$ = tree.add(Statement{.form = Statement::Form::For, .where = @1,
                              .variable = tree.add(Variable{$3, Storage::Fixed}), .value = $5, .body = {$7}});
    }
  | RETURN SEMICOLON { $$ = tree.add(Statement{Statement::Form::Return, @1}); }
  | RETURN value SEMICOLON { $$ = tree.add(Statement{.form = Statement::Form::Return, .where = @1, .value = $2}); }
  | BREAK SEMICOLON { $$ = tree.add(Statement{Statement::Form::Break, @1}); }
  | CONTINUE SEMICOLON { $$ = tree.add(Statement{Statement::Form::Continue, @1}); }
  ;

/* Braces stand only where no block could. */
value: expression | braces;

braces
  : OPEN_BRACE CLOSE_BRACE { $$ = tree.add(Expr{Expr::Form::SetOf, @$}); }
  | OPEN_BRACE values last_comma CLOSE_BRACE { $$ = tree.add(Expr{Expr::Form::SetOf, @$, "", 0, $2}); }
  | OPEN_BRACE pairs last_comma CLOSE_BRACE { $$ = tree.add(Expr{Expr::Form::MapOf, @$, "", 0, $2}); }
  ;

last_comma: %empty | COMMA;
values: value { $$ = {$1}; } | values COMMA value { $$ = appended($1, $3); };
pairs
  : expression COLON expression { $$ = {$1, $3}; }
  | pairs COMMA expression COLON expression { $$ = appended(appended($1, $3), $5); }
  ;
arguments: OPEN CLOSE {} | OPEN values CLOSE { $$ = $2; };
member: NAME | SET { $$ = {"set", @1}; };

expression
  : NUMBER { $$ = tree.add(Expr{Expr::Form::Int, @$, "", $1}); }
  | TEXT { $$ = tree.add(Expr{Expr::Form::String, @$, $1}); }
  | TRUE { $$ = tree.add(Expr{Expr::Form::Bool, @$, "", 1}); }
  | FALSE { $$ = tree.add(Expr{Expr::Form::Bool, @$, "", 0}); }
  | NAME { $$ = tree.add(Expr{Expr::Form::Name, @$, $1.text}); }
  | OPEN expression CLOSE { $$ = $2; }
  | NAME arguments { $$ = tree.call(@1, $1.text, $2); }
  | expression DOT member { $$ = tree.call(@3, $3.text, {$1}); }
  | expression DOT member arguments {
      std::vector<Expr*> operands = $4;
      operands.insert(operands.begin(), $1);
      $$ = tree.call(@3, $3.text, std::move(operands));
    }
  | expression OPEN_SQUARE expression CLOSE_SQUARE { $$ = tree.call(@2, "[]", {$1, $3}); }
  | BANG expression %prec UNARY { $$ = tree.call(@1, "!", {$2}); }
  | MINUS expression %prec UNARY { $$ = tree.call(@1, "-", {$2}); }
  | TILDE expression %prec UNARY { $$ = tree.call(@1, "~", {$2}); }
  | expression STAR expression { $$ = tree.call(@2, "*", {$1, $3}); }
  | expression SLASH expression { $$ = tree.call(@2, "/", {$1, $3}); }
  | expression PERCENT expression { $$ = tree.call(@2, "%", {$1, $3}); }
  | expression PLUS expression { $$ = tree.call(@2, "+", {$1, $3}); }
  | expression MINUS expression { $$ = tree.call(@2, "-", {$1, $3}); }
  | expression LEFT expression { $$ = tree.call(@2, "<<", {$1, $3}); }
  | expression RIGHT expression { $$ = tree.call(@2, ">>", {$1, $3}); }
  | expression LESS expression { $$ = tree.call(@2, "<", {$1, $3}); }
  | expression MORE expression { $$ = tree.call(@2, ">", {$1, $3}); }
  | expression AT_MOST expression { $$ = tree.call(@2, "<=", {$1, $3}); }
  | expression AT_LEAST expression { $$ = tree.call(@2, ">=", {$1, $3}); }
  | expression IN expression { $$ = tree.call(@2, "in", {$3, $1}); }
  | expression IN braces { $$ = tree.call(@2, "in", {$3, $1}); }
  | expression EQUAL expression { $$ = tree.call(@2, "==", {$1, $3}); }
  | expression UNEQUAL expression { $$ = tree.call(@2, "!=", {$1, $3}); }
  | expression AMPERSAND expression { $$ = tree.call(@2, "&", {$1, $3}); }
  | expression CARET expression { $$ = tree.call(@2, "^", {$1, $3}); }
  | expression BAR expression { $$ = tree.call(@2, "|", {$1, $3}); }
  | expression AND expression { $$ = tree.call(@2, "&&", {$1, $3}); }
  | expression OR expression { $$ = tree.call(@2, "||", {$1, $3}); }
  | expression QUESTION expression COLON expression {
      $$ = tree.add(Expr{Expr::Form::Choice, @2, "", 0, {$1, $3, $5}});
    }
  ;

%%

namespace chaperone::specc {

void Parser::report_syntax_error(const context& state) const {
  std::vector<symbol_kind_type> kinds(YYNTOKENS);
  kinds.resize(state.expected_tokens(kinds.data(), YYNTOKENS));
  std::vector<std::string> expected;
  for (const symbol_kind_type kind : kinds) {
    expected.emplace_back(symbol_name(kind));
  }
  tree.syntaxError(state.location(), symbol_name(state.token()), expected);
}

void Parser::error(const Location& where, const std::string& message) { tree.error(where, message); }

}  // namespace chaperone::specc
