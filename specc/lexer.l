%top{
#include "specc/parser.h"
#include "specc/tree_builder.h"
}

%option reentrant noyywrap nounput noinput nodefault never-interactive 8bit prefix="specc"

%{
using chaperone::specc::Parser;

#define YY_DECL \
  Parser::symbol_type chaperone::specc::nextToken(void* yyscanner, TreeBuilder& tree)
#define YY_USER_ACTION tree.advance(yyleng);
#define TEXT std::string_view(yytext, yyleng)
#define TOKEN(name) return Parser::make_##name(tree.token())
#define UPDATE(length) return Parser::make_UPDATE(std::string(yytext, length), tree.token())
%}

%x COMMENT

%%

%{
  Location commentStart;
%}

[ \t\r\n\f\v]+|"\xc2\xa0" ;
"//"[^\r\n]*              ;
"/*"                      { commentStart = tree.token(); BEGIN(COMMENT); }
<COMMENT>"*/"             BEGIN(INITIAL);
<COMMENT>[^*]+|"*"        ;
<COMMENT><<EOF>>          {
                            tree.error(commentStart, "this comment has no end");
                            throw Abandoned();
                          }

"after"       TOKEN(AFTER);
"any"         TOKEN(ANY);
"bool"        TOKEN(BOOL);
"break"       TOKEN(BREAK);
"const"       TOKEN(CONST);
"continue"    TOKEN(CONTINUE);
"default"     TOKEN(DEFAULT);
"else"        TOKEN(ELSE);
"event"       TOKEN(EVENT);
"extern"      TOKEN(EXTERN);
"false"       TOKEN(FALSE);
"fn"          TOKEN(FN);
"for"         TOKEN(FOR);
"if"          TOKEN(IF);
"import"      TOKEN(IMPORT);
"in"          TOKEN(IN);
"instead"     TOKEN(INSTEAD);
"int"         TOKEN(INT);
"let"         TOKEN(LET);
"map"         TOKEN(MAP);
"on"          TOKEN(ON);
"param"       TOKEN(PARAM);
"return"      TOKEN(RETURN);
"returns"     TOKEN(RETURNS);
"sequence"    TOKEN(SEQUENCE);
"set"         TOKEN(SET);
"shared"      TOKEN(SHARED);
"state"       TOKEN(STATE);
"string"      TOKEN(STRING);
"supervisor"  TOKEN(SUPERVISOR);
"true"        TOKEN(TRUE);
"when"        TOKEN(WHEN);

[A-Za-z_][A-Za-z0-9_]*      return Parser::make_NAME(tree.name(TEXT), tree.token());
[0-9][A-Za-z0-9_]*          return Parser::make_NUMBER(tree.number(TEXT), tree.token());
\"([^"\\\r\n]|\\[^\r\n])*\" return Parser::make_TEXT(tree.unquote(TEXT), tree.token());
\"([^"\\\r\n]|\\[^\r\n])*\\? {
                              tree.error(tree.token(), "this string has no closing quote");
                              TOKEN(YYerror);
                            }

"("   { tree.nest(1); TOKEN(OPEN); }
"["   { tree.nest(1); TOKEN(OPEN_SQUARE); }
"{"   { tree.nest(1); TOKEN(OPEN_BRACE); }
")"   { tree.nest(-1); TOKEN(CLOSE); }
"]"   { tree.nest(-1); TOKEN(CLOSE_SQUARE); }
"}"   { tree.nest(-1); TOKEN(CLOSE_BRACE); }

[-+*/%&|^]"="   UPDATE(1);
"<<="|">>="     UPDATE(2);
"++"|"--"       return Parser::make_STEP(std::string(yytext, 1), tree.token());
"::="   TOKEN(IS);
"->"    TOKEN(ARROW);
"||"    TOKEN(OR);
"&&"    TOKEN(AND);
"=="    TOKEN(EQUAL);
"!="    TOKEN(UNEQUAL);
"<="    TOKEN(AT_MOST);
">="    TOKEN(AT_LEAST);
"<<"    TOKEN(LEFT);
">>"    TOKEN(RIGHT);
"<"     TOKEN(LESS);
">"     TOKEN(MORE);
"="     TOKEN(ASSIGN);
"+"     TOKEN(PLUS);
"-"     TOKEN(MINUS);
"*"     TOKEN(STAR);
"/"     TOKEN(SLASH);
"%"     TOKEN(PERCENT);
"&"     TOKEN(AMPERSAND);
"|"     TOKEN(BAR);
"^"     TOKEN(CARET);
"~"     TOKEN(TILDE);
"!"     TOKEN(BANG);
"?"     TOKEN(QUESTION);
":"     TOKEN(COLON);
";"     TOKEN(SEMICOLON);
","     TOKEN(COMMA);
"."     TOKEN(DOT);

[\xc0-\xff][\x80-\xbf]*|. { tree.strayCharacter(TEXT); TOKEN(YYerror); }
<<EOF>>                   return Parser::make_YYEOF(tree.endOfFile());

%%

void chaperone::specc::parse(Program& program, Module& module, Diagnostics& diagnostics) {
  struct Scanner {
    Scanner() { specclex_init(&handle); }
    ~Scanner() { specclex_destroy(handle); }
    yyscan_t handle;
  } scanner;
  const std::string& text = module.source.text();
  specc_scan_bytes(text.data(), static_cast<int>(text.size()), scanner.handle);
  TreeBuilder tree(program, module, diagnostics);
  Parser(scanner.handle, tree).parse();
}
