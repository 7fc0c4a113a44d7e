" Highlighting for Chaperone's specs.

if exists('b:current_syntax')
  finish
endif

syntax keyword supImport import
syntax keyword supDefinition event fn supervisor
syntax keyword supStorage const extern let param shared state
syntax keyword supRule after any default instead on returns sequence when
syntax keyword supStatement break continue else for if in return
syntax keyword supBoolean false true
syntax keyword supType bool int map string
syntax keyword supType Buffer CharPtr Integer Message Path SockAddr StringArray
" `set` is also a method, and `role` and the actions are also names.
syntax match supType '\.\@1<!\<set\>'
syntax match supStorage '\<role\s\+\%(confine\|intervene\)\>'
syntax match supStorage '\<names\s\+\%(un\)\=guarded\>'
syntax match supAction '\<\%(abort\|fake\|kill\|log\|report\|syslog\|makeCall\|about\|skipAfter\|switchTo\)\ze\s*('

syntax match supConstant '\<[A-Z][A-Z0-9_]\{2,}\>'
syntax match supNumber '\<\d\w*\>'
syntax match supOperator '::='

syntax match supEscape '\\\%([\\"nrt0]\|x\x\x\)\|{}' contained
syntax region supString start='"' skip='\\.' end='"\|$' contains=supEscape
syntax region supComment start='//' end='$' contains=@Spell
syntax region supComment start='/\*' end='\*/' contains=@Spell
syntax sync ccomment supComment

highlight default link supImport Include
highlight default link supDefinition Structure
highlight default link supStorage StorageClass
highlight default link supRule Keyword
highlight default link supStatement Statement
highlight default link supBoolean Boolean
highlight default link supType Type
highlight default link supAction Function
highlight default link supConstant Constant
highlight default link supNumber Number
highlight default link supOperator Operator
highlight default link supEscape SpecialChar
highlight default link supString String
highlight default link supComment Comment

let b:current_syntax = 'sup'
